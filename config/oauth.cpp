#include "config/oauth.hpp"

#include <fmt/format.h>

#include "protocol/json.hpp"

namespace config {
namespace {

using Secrecy = Variables::Secrecy;

// They stand in headers, between quotes and spaces.
std::optional<std::vector<std::string>> read_scopes(Table& table) {
  auto scopes = table.strings("scopes");
  const auto is_fit = [](char byte) { return byte > ' ' && byte <= '~' && byte != '"' && byte != '\\'; };
  for (const auto& scope : scopes.value_or(std::vector<std::string>{})) {
    if (scope.empty() || !std::ranges::all_of(scope, is_fit))
      table.fail("scopes", "must have one scope in each string, without spaces or quotes");
  }
  return scopes;
}

auth::IssuerSettings::Rule read_rule(Table table, const Config& config) {
  const auto claim = table.string("claim");
  const auto value = table.json("value");
  const auto profile = table.string("profile");
  table.refuse_unknown_keys();
  const protocol::Json json{value ? std::string_view{*value} : ""};
  if (!claim || !json || json.is_array() || json.is_object())
    table.fail("", "needs a claim, and a value that is a string, a number or a boolean");
  if (profile && config.profile(*profile) == nullptr) table.fail("profile", "names no profile");
  return {*claim, json.is_string() ? json.string() : *value, profile};
}

}  // namespace

auth::OAuthSettings read_oauth(Table table, bool has_issuer, Variables& variables) {
  const auto identity = table.choice<bool>("identity", {"shared", "user"});
  auth::OAuthSettings settings{
      .is_for_machine =
          table.choice<bool>("grant", {"authorization_code", "client_credentials"}).value_or(false),
      .is_for_each_user = identity.value_or(false),
      .client_id = variables.string(table, "client_id", Secrecy::open).value_or(""),
      .client_secret = variables.string(table, "client_secret", Secrecy::whole).value_or(""),
      .client_metadata_url = variables.string(table, "client_metadata_url", Secrecy::open).value_or(""),
      .scopes = read_scopes(table),
      .callback_port = static_cast<std::uint16_t>(table.count("callback_port", 1, 65535).value_or(0))};
  if (!table.is_boolean("resource")) {
    settings.resource = variables.string(table, "resource", Secrecy::open);
  } else if (!*table.boolean("resource")) {
    settings.resource = "";
  }
  table.refuse_unknown_keys();

  if (has_issuer && !identity) {
    table.fail(
        "",
        R"(needs an identity, since there is an [auth]: "user" if each person is to log in, or "shared" if all may use one login)");
  }
  if (table.has("client_secret") && !table.has("client_id")) table.fail("client_secret", "needs a client_id");
  if (settings.is_for_machine && !table.has("client_secret"))
    table.fail("grant", "needs a client_id and a client_secret");
  if (settings.is_for_machine && settings.is_for_each_user)
    table.fail("identity", R"(must be "shared" for client credentials)");
  if (table.has("client_metadata_url") && !variables.has_problem() &&
      !settings.client_metadata_url.starts_with("https://")) {
    table.fail("client_metadata_url", "must be an https:// URL");
  }
  return settings;
}

auth::IssuerSettings read_auth(Table table, const Config& config, Variables& variables) {
  const auto& public_url = config.http.public_url;
  auth::IssuerSettings settings{
      .issuer = variables.string(table, "issuer", Secrecy::open).value_or(""),
      .audience = variables.string(table, "audience", Secrecy::open)
                      .value_or(public_url ? public_url->origin() + public_url->target : ""),
      .subject_claim = table.string("subject_claim").value_or("sub"),
      .scopes = read_scopes(table).value_or(std::vector<std::string>{}),
      .ca_file = variables.path(table, "ca_file").value_or(""),
      .client_id = variables.string(table, "client_id", Secrecy::open).value_or(""),
      .client_secret = variables.string(table, "client_secret", Secrecy::whole).value_or("")};
  for (const auto& rule : table.tables("rules")) settings.rules.push_back(read_rule(rule, config));
  table.refuse_unknown_keys();
  variables.refuse_problem(table);

  const auto issuer = rpc::Url::parse(settings.issuer);
  if (!issuer || !(issuer->tls || issuer->address.is_loopback()))
    table.fail("issuer", "must be an https:// URL, unless it is on loopback");
  if (settings.audience.empty())
    table.fail("audience", "must name this gateway as its tokens do, unless http.public_url does");
  if (table.has("rules") && settings.rules.empty())
    table.fail("rules", "is empty. Remove it to give every valid token everything");
  const auto is_for_each_user = [](const Server& server) { return server.connection.is_for_each_user(); };
  if (settings.client_id.empty() && std::ranges::any_of(config.servers, is_for_each_user)) {
    table.fail(
        "client_id",
        R"(is needed for oauth.identity = "user". Register a client at the issuer, with the redirect URI PUBLIC_URL's origin + /connect/-/callback)");
  }
  if (settings.client_id == settings.audience)
    table.fail("client_id", "must differ from the audience, or an ID token would pass as an access token");
  return settings;
}

}  // namespace config
