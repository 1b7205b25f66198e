#include "gateway/names.hpp"

#include "config/filter.hpp"
#include "gateway/uris.hpp"
#include "tests/unit/catch.hpp"

using namespace gateway;

TEST_CASE("an unfit name maps to a fit one that its server can be told from") {
  const std::size_t longest = GENERATE(16, 46, 64);
  const std::string prefix =
      GENERATE("", "files", "a-very-long-name-for-a-server-that-leaves-no-room-at-all");
  const std::string name = GENERATE(as<std::string>{}, "read.file", "読む", std::string(200, 'x'));
  const auto shown = hashed_name("files", prefix, name, longest);
  CAPTURE(shown);
  CHECK(is_fit_name(shown, longest));
  CHECK(may_have_prefix(shown, prefix, longest));
  CHECK(shown != hashed_name("other", prefix, name, longest));
}

TEST_CASE("a mapped name never changes, since apps keep permissions under it") {
  // The digits are the end of the CRC-32 of "files/read.file".
  CHECK(hashed_name("files", "files", "read.file", 46) == "files__read_file_62c175");
}

TEST_CASE("an alias gives back the server and the very URI") {
  const auto* uri = GENERATE("memo:insights", "svn+ssh://h/r", "ui://app/main.html", "mcp-gateway://x/y:z");
  const auto alias = alias_for("docs", uri);
  CHECK(alias.starts_with("ui://") == std::string_view{uri}.starts_with("ui://"));
  CHECK(parse_alias(alias)->server == "docs");
  CHECK(parse_alias(alias)->uri == uri);
}

TEST_CASE("the closest template owns a URI") {
  UriOwners owners;
  owners.claim("all", "file:///{+path}", UriOwners::Claim::as_template);
  owners.claim("logs", "file:///logs/{date}.txt", UriOwners::Claim::as_template);
  CHECK(*owners.owner_of("file:///logs/today.txt") == "logs");
  CHECK(*owners.owner_of("file:///logs/old/today.txt") == "all");
  CHECK(owners.owner_of("memo:x") == nullptr);
}

TEST_CASE("no other spelling of a URI slips past a rule") {
  const config::Filter filter{
      "", {{config::plain_uri("file:///docs/*")}}, {config::plain_uri("file:///docs/secret")}};
  CHECK_FALSE(filter.hides_uri("file:///docs/a%20b.txt"));
  const auto* uri = GENERATE("file:///docs/../etc/passwd", "file:///docs/%2e%2E%2fetc", "file:///docs/..",
                             "file:///docs/a\\..\\..\\etc", "file:///docs/%73ecret", "FILE:///docs//secret",
                             "file:///docs/secret?x", "file:///docs/secret/", "file:///docs/./secret",
                             "file:///docs/sec\tret", "file:///docs/secret%00");
  CAPTURE(uri);
  CHECK(filter.hides_uri(uri));
}
