// URI templates own their expansions, and aliases lead back to what they stand for.
#include "gateway/uris.hpp"

#include "protocol/json.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

using gateway::UriOwners;

// With every expression standing for a plain word.
std::string expanded(std::string text, Dice& dice) {
  for (auto open = text.find('{'); text.find('}', open) != text.npos; open = text.find('{', open)) {
    text.replace(open, text.find('}', open) + 1 - open, dice.below(4), 'x');
  }
  return text;
}

}  // namespace

void check(std::string_view input) {
  Dice dice{input};
  // URIs come out of JSON, so they are UTF-8.
  const auto valid = protocol::Json{protocol::quote(input)}.string();
  std::string_view rest = valid;
  const auto uri_template = take_line(rest);
  const auto uri = take_line(rest);

  const auto own = gateway::parse_alias(gateway::alias_for("s", uri));
  require(own && own->server == "s" && own->uri == uri, "an alias leads back to its URI");

  UriOwners owners;
  if (!owners.claim("a", uri_template, UriOwners::Claim::as_template)) return;
  const auto* owner = owners.owner_of(expanded(uri_template, dice));
  require(owner != nullptr && *owner == "a", "a template owns its expansions");

  const bool matches = owners.owner_of(uri) != nullptr;
  require(!matches || uri.starts_with(uri_template.substr(0, uri_template.find('{'))),
          "a URI that matches starts as the template does");
  require(!(matches && owners.claim("b", uri, UriOwners::Claim::linked)), "no link takes another's URI");
  owners.keep_only("a", UriOwners::Claim::as_template, {});
  owner = owners.owner_of(uri);
  require(owner == nullptr || *owner == "b", "a template that is given up owns nothing");
}
