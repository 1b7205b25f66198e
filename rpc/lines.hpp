// MCP's stdio transport: one message on each line.
#pragma once

#include <string_view>

#include "protocol/splice.hpp"
#include "rpc/assembler.hpp"
#include "rpc/stream.hpp"

namespace rpc {

// Calls `on_line` with the rest of each line that ends in `bytes`, and returns what follows the last.
template <class OnLine>
std::string_view split_lines(std::string_view bytes, OnLine on_line) {
  for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    on_line(bytes.substr(0, end));
    bytes.remove_prefix(end + 1);
  }
  return bytes;
}

class Lines {
 public:
  // It must not destroy the Lines from inside a call; Loop::retire() can.
  class Listener : public MessageSink {
   public:
    virtual void on_input_end() = 0;
    virtual void on_output_failed() {}
    virtual void on_flushed() {}

   protected:
    ~Listener() = default;
  };

  Lines(Loop& loop, os::Fd input, os::Fd output, const protocol::Budget& budget, Listener& listener);

  void send(protocol::Splice& message);
  void send(std::string_view message);

  Stream& input() { return input_.stream; }
  Stream& output() { return output_.stream; }
  const Stream& output() const { return output_.stream; }

 private:
  struct Input final : Stream::Listener {
    Input(Loop& loop, os::Fd descriptor, const protocol::Budget& budget, Lines::Listener& listener)
        : listener{listener}, line{budget}, stream{loop, std::move(descriptor), *this} {}
    void on_bytes(std::string_view bytes) override;
    void on_end(const std::string& error) override;

    Lines::Listener& listener;
    Assembler line;
    Stream stream;
  };

  struct Output final : Stream::Listener {
    Output(Loop& loop, os::Fd descriptor, Lines::Listener& listener)
        : listener{listener}, stream{loop, std::move(descriptor), *this} {}
    void on_end(const std::string& /*error*/) override { listener.on_output_failed(); }
    void on_flushed() override { listener.on_flushed(); }

    Lines::Listener& listener;
    Stream stream;
  };

  Input input_;
  Output output_;
};

}  // namespace rpc
