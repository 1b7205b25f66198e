// The small readers: env files, header values, percent-encoding, addresses and the words of a search.
#include <boost/algorithm/string/replace.hpp>

#include "config/config.hpp"
#include "config/env_file.hpp"
#include "gateway/search.hpp"
#include "rpc/base64.hpp"
#include "rpc/mirror.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace {

void check_env_file(std::string text) {
  try {
    for (const auto& [name, value] : config::parse_env_file(text, "env"))
      require(config::is_variable_name(name), "an env file sets only variables");
  } catch (const config::Error& error) {
    require(std::string_view{error.what()}.starts_with("env:"), "an error names the file");
  }
  std::erase(text, '\r');
  auto quoted = boost::replace_all_copy(text, "\\", "\\\\");
  boost::replace_all(quoted, "\"", "\\\"");
  require(config::parse_env_file("A=\"" + quoted + '"', "env").at("A") == text,
          "a quoted value is read whole");
}

}  // namespace

void check(std::string_view input) {
  check_env_file(std::string{input});

  const auto header = rpc::encode_header_value(input);
  require(header.find_first_of("\r\n") == header.npos, "a header value is one line");
  require(rpc::decode_header_value(header) == input, "a header value is decoded to what it was");
  require(rpc::from_base64url(rpc::to_base64url(input)) == input, "base64url is decoded to what it was");
  require(rpc::percent_decoded(rpc::percent_encoded(input)) == input, "percent-encoding is undone");
  rpc::decode_header_value(input);
  rpc::query_of(input);
  if (const auto address = rpc::Address::parse(input); address && address->is_numeric())
    require(rpc::Address::parse(address->text()) == address, "an address is read as it is written");
  if (const auto url = rpc::Url::parse("https://example.com/mcp")->resolve(input))
    require((url->authority + url->target).find_first_of(" \r\n") == std::string::npos,
            "a URL fits a request line");

  for (const auto& term : gateway::terms_of(input)) require(!term.empty(), "no word of a search is empty");
  if (const auto schema = protocol::Json::parse(input)) rpc::mirrored_arguments(schema);
}
