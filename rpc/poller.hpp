// Tells all streams when they are ready, through one descriptor on Asio's loop.
//
// Asio can wait without holding a buffer only at the price of a system call for every wait, which was a
// tenth of the cost of a small HTTP call. Here a stream stays registered, and the writes of one turn go
// out together at its end.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <vector>

#include "os/readiness.hpp"
#include "protocol/buffer.hpp"
#include "rpc/loop.hpp"

namespace rpc {

class Poller {
 public:
  class Target {
   public:
    // With nothing ready, it is the turn that was asked for by soon().
    virtual void on_ready(os::Interest ready) = 0;

   protected:
    ~Target() = default;
  };

  explicit Poller(Loop& loop);
  ~Poller();

  // As ReadinessSet::change(). A target that leaves must outlive the turn, which keep() sees to.
  bool change(int descriptor, os::Interest was, os::Interest now, Target& target);
  void soon(std::shared_ptr<Target> target);
  void keep(std::shared_ptr<void> object);

  // What all streams read into. It is padded for simdjson.
  std::span<char> read_buffer() { return {read_buffer_->data(), read_size}; }

 private:
  struct Waiter;
  static constexpr std::size_t read_size = 256 * 1024;
  using ReadBuffer = std::array<char, read_size + protocol::padding>;

  void wait();
  void request_end_of_turn();
  void end_turn();

  Loop& loop_;
  os::ReadinessSet set_;
  std::unique_ptr<Waiter> waiter_;
  std::unique_ptr<ReadBuffer> read_buffer_ = std::make_unique_for_overwrite<ReadBuffer>();
  std::size_t members_ = 0;
  bool is_waiting_ = false;
  bool is_end_coming_ = false;
  // Each has a twin that is swapped in, so that neither is allocated anew.
  std::vector<std::shared_ptr<Target>> due_;
  std::vector<std::shared_ptr<Target>> being_served_;
  std::vector<std::shared_ptr<void>> kept_;
  std::vector<std::shared_ptr<void>> being_freed_;
};

}  // namespace rpc
