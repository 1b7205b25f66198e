// Reads server-sent events, by the HTML standard's rules.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "rpc/assembler.hpp"

namespace rpc {

class EventReader {
 public:
  // The data of a `message` event goes to the sink. It must not destroy the reader from inside a call.
  class Listener : public MessageSink {
   public:
    virtual void on_other_event(std::string_view /*type*/, std::string_view /*data*/) {}

   protected:
    ~Listener() = default;
  };

  EventReader(const protocol::Budget& budget, Listener& listener) : listener_{listener}, data_{budget} {}

  void feed(std::string_view bytes);
  // Drops a half-read event, and keeps what resuming needs.
  void restart();

  const protocol::Remnant* discarded() const { return data_.discarded(); }
  const std::string& last_id() const { return last_id_; }
  std::optional<std::chrono::milliseconds> retry() const { return retry_; }

 private:
  void take(std::string_view piece);
  void end_line();
  void dispatch();
  void drop_event();

  Listener& listener_;
  Assembler data_;  // it may be large, so it is never held as a line
  std::string field_;
  std::string value_;
  std::string short_data_;
  std::string type_;
  std::string id_;
  std::string last_id_;
  std::optional<std::chrono::milliseconds> retry_;
  bool is_at_start_ = true;
  bool in_value_ = false;
  bool value_started_ = false;
  bool after_cr_ = false;
  bool has_data_ = false;
};

}  // namespace rpc
