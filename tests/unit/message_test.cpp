#include "protocol/message.hpp"

#include <nlohmann/json.hpp>

#include "tests/unit/catch.hpp"
#include "tests/unit/random_json.hpp"

using namespace protocol;

namespace {

std::string call_with(const std::string& params) {
  return R"({"jsonrpc":"2.0","id":1,"method":"tools/call","params":)" + params + "}";
}
Flaw flaw_of_argument(const std::string& value) {
  return OwnedMessage{call_with(R"({"arguments":{"x":)" + value + "}}")}.flaw();
}

}  // namespace

TEST_CASE("a scan finds the fields, wherever they stand and however their keys are escaped") {
  const OwnedMessage message{
      R"({ "params" : {"arguments":{"name":"inner"}, "n\u0061me" : "outer" ,"_meta":{"progressToken":7}},)"
      R"("method":"tools\/call","id":"a","jsonrpc":"2.0" })"};
  REQUIRE(message.flaw() == Flaw::none);
  CHECK(message.kind() == Kind::request);
  CHECK(message.method() == Method::tools_call);
  CHECK(message[Field::id].text() == R"("a")");
  CHECK(message.member(Field::name).text() == R"("n\u0061me" : "outer")");
  CHECK(message[Field::arguments].text() == R"({"name":"inner"})");
  CHECK(message[Field::progress_token].integer() == 7);
}

TEST_CASE("valid JSON that parsers often refuse passes") {
  const auto* value =
      GENERATE("123456789012345678901234567890", "1e999", "-0.0", R"("\ud800")", R"("\u0000")", "\"\u2028\"");
  CHECK(flaw_of_argument(value) == Flaw::none);
}

TEST_CASE("invalid JSON is refused, even where no field is read") {
  const auto* value = GENERATE("01", "1.", "-", "1e", "+1", "tru", "nulll", "NaN", R"("\x")", R"("\u12g4")",
                               R"("a":1)", "[1,]", "[1 2]", "{1:2}", R"({"a"})", "[}", "\"\t\"", "", "1}}}{");
  CAPTURE(value);
  CHECK(flaw_of_argument(value) == Flaw::not_json);
}

TEST_CASE("invalid UTF-8 and deep nesting are named") {
  CHECK(flaw_of_argument("\"\xB0\xA1\"") == Flaw::not_utf8);
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  CHECK(flaw_of_argument(nested(max_depth - 3)) == Flaw::none);
  CHECK(flaw_of_argument(nested(max_depth - 2)) == Flaw::too_deep);
  CHECK(flaw_of_argument(nested(1'000'000)) == Flaw::too_deep);
}

TEST_CASE("a routing key that a server might read differently is refused") {
  const auto* params =
      GENERATE(R"({"name":"a","name":"b"})", R"({"name":"a","n\u0061me":"b"})", R"({"name":"a","NAME":"b"})",
               "{\"name\":\"a\",\"argument\u017F\":{}}", R"({"_meta":{"ProgressToken":1}})");
  CAPTURE(params);
  CHECK(OwnedMessage{call_with(params)}.flaw() == Flaw::ambiguous);
}

TEST_CASE("of a key that a result repeats, only the last is read") {
  const OwnedMessage reply{
      R"({"jsonrpc":"2.0","id":1,"result":{"_meta":{"io.modelcontextprotocol/serverInfo":{}},"_meta":{}}})"};
  CHECK(reply[Field::result_meta].text() == "{}");
  CHECK_FALSE(reply.has(Field::server_info));
}

TEST_CASE("the scan agrees with a full parser on damaged text") {
  RandomJson random{1};
  int accepted = 0;
  constexpr int trials = 20'000;
  for (int trial = 0; trial < trials; ++trial) {
    auto text = random.container(false, 3);
    for (auto edits = random.below(3); edits > 0; --edits) {
      text.replace(1 + random.below(text.size()), random.below(2),
                   random.one_of({"", ",", ":", "\"", "\\", "{", "}", "[", "]", " ", "-", ".", "0", "t",
                                  "\x01", "\xC3"}));
    }
    // nlohmann_json refuses a number that overflows a double, which is valid JSON.
    bool valid = true;
    try {
      std::ignore = nlohmann::json::parse(text);
    } catch (const nlohmann::json::out_of_range&) {
      continue;
    } catch (const nlohmann::json::parse_error&) {
      valid = false;
    }
    CAPTURE(text);
    REQUIRE((OwnedMessage{text}.flaw() == Flaw::none) == valid);
    accepted += valid ? 1 : 0;
  }
  CHECK(accepted > trials / 4);
  CHECK(accepted < trials * 3 / 4);
}

TEST_CASE("the id of an unreadable message is found at either end, and never inside it") {
  const std::string filler(1000, 'x');
  const auto id_of = [](const std::string& text) { return Remnant{Flaw::too_large, text}.id(); };
  CHECK(id_of(R"({"jsonrpc":"2.0","id":41,"result":{"id":1,"a":")" + filler + R"(","id":2}})") == "41");
  CHECK(id_of(R"({"result":{"id":1,"a":")" + filler + R"(","id":2},"jsonrpc":"2.0","id":"z"})") == R"("z")");
  CHECK(id_of(R"({"jsonrpc":"2.0","result":{"id":1,"a":")" + filler + R"(","id":2}})").empty());
}
