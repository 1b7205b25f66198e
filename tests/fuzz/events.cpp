// Server-sent events in any pieces, against the standard's algorithm on the whole text.
#include "rpc/events.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "tests/fuzz/fuzz.hpp"

namespace {

constexpr protocol::Budget budget{.message = 300};

struct Listener final : Transcript<rpc::EventReader::Listener> {
  void on_other_event(std::string_view type, std::string_view /*data*/) override { told.emplace_back(type); }
};

// Returns the last event's id.
std::string read_whole(std::string text, Listener& listener) {
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  std::string type;
  std::string data;
  std::string id;
  std::string last_id;
  for (std::string_view rest = text; rest.find('\n') != rest.npos;) {
    const auto line = take_line(rest);
    const auto field = line.substr(0, line.find(':'));
    auto value = line.substr(std::min(field.size() + 1, line.size()));
    if (value.starts_with(' ')) value.erase(0, 1);
    if (field == "event") type = value;
    if (field == "data") data += value + '\n';
    if (field == "id" && value.find('\0') == value.npos) id = value;
    if (!line.empty()) continue;

    last_id = id;
    if (!data.empty()) {
      data.pop_back();
      if (type.empty() || type == "message") {
        rpc::Assembler{budget}.finish(protocol::Buffer{data}.view(), listener);
      } else {
        listener.on_other_event(type, data);
      }
    }
    type = data = "";
  }
  return last_id;
}

}  // namespace

void check(std::string_view input) {
  Listener expected;
  const auto last_id = read_whole(std::string{input}, expected);

  Listener listener;
  rpc::EventReader reader{budget, listener};
  in_pieces(input, [&](std::string_view piece) { reader.feed(piece); });
  require(listener.told == expected.told, "the events are those that the standard gives");
  require(reader.last_id() == last_id, "the last id is the one that the standard gives");
}
