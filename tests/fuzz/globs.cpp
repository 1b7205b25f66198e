// Rules hide what they name, under any spelling, and the short cuts around them are sound.
#include "config/filter.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

// As a server may still read it: with some bytes percent-encoded, and some slashes doubled.
std::string respelt(const std::string& uri, Dice& dice) {
  std::string other;
  for (const char byte : uri) {
    if (byte == '/' && dice.below(3) == 0) other += '/';
    other +=
        dice.below(3) == 0 ? fmt::format("%{:02x}", static_cast<unsigned char>(byte)) : std::string{byte};
  }
  return other;
}

}  // namespace

void check(std::string_view input) {
  Dice dice{input};
  const auto glob = take_line(input);
  const auto name = take_line(input);
  // The config refuses such a rule.
  if (glob.find('\0') != glob.npos) return;

  const config::Filter allowing{"key", {{glob}}, {}};
  const config::Filter denying{"key", std::nullopt, {glob}};
  require(allowing.hides(name) || denying.hides(name), "no name passes both allow and deny of one glob");
  if (!allowing.hides(name) && !name.empty()) {
    require(config::may_match_under(glob, name.substr(0, 1 + dice.below(name.size()))),
            "a glob that matches a name may match under any start of it");
  }

  const config::Filter denying_uri{"key", std::nullopt, {config::plain_uri(glob)}};
  if (name.find('%') == name.npos && denying_uri.hides_uri(name))
    require(denying_uri.hides_uri(respelt(name, dice)), "a hidden URI stays hidden in another spelling");
}
