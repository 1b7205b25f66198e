#include "protocol/splice.hpp"

#include <nlohmann/json.hpp>

#include "tests/unit/catch.hpp"
#include "tests/unit/random_json.hpp"

using namespace protocol;

namespace {

// Makes the same random edits to the text and to its parsed twin.
void edit_both(RandomJson& random, Json object, Splice& text, nlohmann::json& twin) {
  if (random.below(2) == 0) {
    text.insert(object, R"("new":[1])");
    twin["new"] = {1};
  }
  for (const auto& member : object.members()) {
    const auto key = member.key.string();
    const auto choice = random.below(5);
    if (choice == 0) {
      text.remove(member);
      twin.erase(key);
    } else if (choice == 1) {
      text.replace(member.value, R"("other")");
      twin[key] = "other";
    } else if (member.value.is_object()) {
      edit_both(random, member.value, text, twin[key]);
    }
    if (choice == 2) {
      text.wrap(member.value, R"({"in":)", "}");
      twin[key] = nlohmann::json::object({{"in", twin[key]}});
    }
  }
}

}  // namespace

TEST_CASE("any mix of edits gives what a full parser would, on one line") {
  RandomJson random{2};
  for (int trial = 0; trial < 5000; ++trial) {
    const auto original = random.container(true, 3);
    auto twin = nlohmann::json::parse(original);
    Splice text{original};
    edit_both(random, Json{original}, text, twin);
    const auto edited = text.str();
    CAPTURE(original, edited);
    REQUIRE(nlohmann::json::parse(edited) == twin);
    REQUIRE(edited.find_first_of("\r\n") == std::string::npos);
  }
}

TEST_CASE("what is not edited keeps its bytes") {
  const OwnedMessage reply{
      R"({"result":{"z":1.10, "a":123456789012345678901234567890,"s":"\u00e9\/"},"id":9,"jsonrpc":"2.0"})"};
  Splice text{reply};
  text.replace(reply[Field::id], R"("mine")");
  CHECK(
      text.str() ==
      R"({"result":{"z":1.10, "a":123456789012345678901234567890,"s":"\u00e9\/"},"id":"mine","jsonrpc":"2.0"})");
}

TEST_CASE("extending makes the objects that are absent or null") {
  const auto [params, expected] = GENERATE(table<std::string, std::string>({
      {"", R"(,"params":{"_meta":{"k":1}})"},
      {R"(,"params":null)", R"(,"params":{"_meta":{"k":1}})"},
      {R"(,"params":{"a":0,"_meta":null})", R"(,"params":{"a":0,"_meta":{"k":1}})"},
      {R"(,"params":{"_meta":{"j":0}})", R"(,"params":{"_meta":{"j":0,"k":1}})"},
  }));
  const std::string start = R"({"jsonrpc":"2.0","method":"m")";
  const OwnedMessage message{start + params + "}"};
  Splice text{message};
  text.extend(message, Field::meta, R"("k":1)");
  CHECK(text.str() == start + expected + "}");
}
