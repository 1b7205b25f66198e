#include "rpc/events.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "tests/unit/catch.hpp"

namespace {

struct Recorder final : rpc::EventReader::Listener {
  void on_message(const protocol::Message& message) override { heard.emplace_back(message.text()); }
  void on_unreadable(const protocol::Remnant& remnant) override {
    heard.emplace_back(describe(remnant.flaw));
  }
  void on_other_event(std::string_view type, std::string_view data) override {
    heard.push_back(std::string{type} + '=' += data);
  }

  std::vector<std::string> heard;
};

}  // namespace

TEST_CASE("events are read the same under any line ending, split at any byte") {
  const auto* ending = GENERATE("\n", "\r\n", "\r");
  const auto stream = boost::replace_all_copy(
      std::string{"\xEF\xBB\xBFid: 1\ndata:\n\n"
                  ": hello\n\n"
                  "event: endpoint\ndata: /messages?s=1\n\n"
                  "retry: 500\nid:2\ndata:{\"jsonrpc\":\"2.0\",\ndata: \"method\":\"a\"}\nevent: message\n\n"
                  "data: {oops\n\n"
                  "id: 3\ndata: {\"never\":\"ended\"}\n"},
      "\n", ending);
  const std::vector<std::string> expected{"endpoint=/messages?s=1",
                                          "{\"jsonrpc\":\"2.0\",\n\"method\":\"a\"}", "is not valid JSON"};
  const protocol::Budget budget;
  for (std::size_t split = 0; split <= stream.size(); ++split) {
    Recorder recorder;
    rpc::EventReader reader{budget, recorder};
    reader.feed(stream.substr(0, split));
    reader.feed(stream.substr(split));
    CAPTURE(split);
    REQUIRE(recorder.heard == expected);
    REQUIRE(reader.last_id() == "2");
    REQUIRE(reader.retry() == std::chrono::milliseconds{500});
  }
}
