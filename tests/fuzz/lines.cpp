// Line framing gives the same however the bytes are cut, and keeps to its limit.
#include "rpc/lines.hpp"

#include "tests/fuzz/fuzz.hpp"

namespace {

constexpr protocol::Budget budget{.message = 300};

struct Reader final : Transcript<rpc::MessageSink> {
  void feed(std::string_view bytes) {
    line.add(rpc::split_lines(bytes, [this](std::string_view last) { line.finish(last, *this); }));
  }

  rpc::Assembler line{budget};
};

}  // namespace

void check(std::string_view input) {
  Reader piecewise;
  in_pieces(input, [&](std::string_view piece) { piecewise.feed(piece); });
  piecewise.line.finish({}, piecewise);

  Reader linewise;
  for (auto rest = input; !rest.empty();) {
    const protocol::Buffer line{take_line(rest)};
    const auto before = linewise.told.size();
    rpc::Assembler{budget}.finish(line.view(), linewise);
    const bool is_refused = linewise.told.size() > before && linewise.told.back().starts_with("is larger");
    require(is_refused == (line.size() > budget.message), "just the lines over the limit are refused");
  }
  require(piecewise.told == linewise.told, "the cuts make no difference");
}
