// One pipe, socket, terminal or file on the loop.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "os/fd.hpp"
#include "protocol/buffer.hpp"
#include "rpc/channel.hpp"
#include "rpc/loop.hpp"

namespace rpc {

// All streams read into one buffer, so an idle one holds none. The listener is never called from inside
// a call to the stream, and may destroy the stream.
class Stream {
 public:
  class Listener {
   public:
    // The bytes are padded for simdjson, and live until the call returns.
    virtual void on_bytes(std::string_view /*bytes*/) {}
    // Input has ended, with an empty `error` if cleanly, or output has failed.
    virtual void on_end(const std::string& error) = 0;
    virtual void on_flushed() {}

   protected:
    ~Listener() = default;
  };

  Stream(Loop& loop, os::Fd descriptor, Listener& listener, std::unique_ptr<Channel> tls = nullptr);
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  void start_reading();
  void pause_reading();

  // All that is appended within one turn of the loop goes out in one write.
  protocol::Buffer& out();
  std::size_t backlog() const;
  std::uint64_t written() const;
  void charge_to(protocol::Account* account);

  // Tells a socket's peer that nothing more will come.
  void end_output();
  // Gives up the descriptor, so that TLS can start on it.
  os::Fd release();
  int descriptor() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace rpc
