// Puts one message together from the pieces of a line, an HTTP body or an event.
#pragma once

#include <memory>
#include <string_view>

#include "protocol/buffer.hpp"
#include "protocol/message.hpp"

namespace rpc {

class MessageSink {
 public:
  // The message lives until the call returns.
  virtual void on_message(const protocol::Message& message) = 0;
  virtual void on_unreadable(const protocol::Remnant& remnant) = 0;

 protected:
  ~MessageSink() = default;
};

// A message that outgrows the budget is discarded as it comes, but for its two ends.
class Assembler {
 public:
  explicit Assembler(const protocol::Budget& budget) : budget_{budget} {}

  void charge_to(protocol::Account* account);
  // Makes room for a message of known size.
  void expect(std::size_t size) { expected_ = size; }
  void add(std::string_view piece);
  // `last` must be padded. Returns false, and tells the sink nothing, if there was only white space.
  bool finish(std::string_view last, MessageSink& sink);
  void reset();

  bool empty() const { return bytes_.empty() && !discarded_; }
  const protocol::Remnant* discarded() const { return discarded_.get(); }

 private:
  const protocol::Budget& budget_;
  protocol::Account* account_ = nullptr;
  protocol::Buffer bytes_;
  std::size_t expected_ = 0;
  std::unique_ptr<protocol::Remnant> discarded_;
};

}  // namespace rpc
