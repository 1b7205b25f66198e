#include "rpc/lines.hpp"

namespace rpc {

Lines::Lines(Loop& loop, os::Fd input, os::Fd output, const protocol::Budget& budget, Listener& listener)
    : input_{loop, std::move(input), budget, listener}, output_{loop, std::move(output), listener} {
  input_.stream.start_reading();
}

void Lines::send(protocol::Splice& message) {
  auto& out = output_.stream.out();
  out.reserve(message.size() + 1);
  message.append_to(out);
  out.append("\n");
}

void Lines::send(std::string_view message) {
  protocol::Splice unedited{message};
  send(unedited);
}

void Lines::Input::on_bytes(std::string_view bytes) {
  line.add(split_lines(bytes, [this](std::string_view last) { line.finish(last, listener); }));
}

void Lines::Input::on_end(const std::string& /*error*/) {
  line.finish({}, listener);  // the last line need not be ended
  listener.on_input_end();
}

}  // namespace rpc
