#include "auth/oauth.hpp"

#include <fmt/ranges.h>

#include <iterator>
#include <sstream>

#include "protocol/compose.hpp"
#include "rpc/base64.hpp"
#include "rpc/crypto.hpp"
#include "rpc/wall_clock.hpp"

namespace auth {
namespace {

using protocol::excerpt;
using protocol::Json;
using protocol::quote;

// The provider's own word that what it was given is no good, as against a fault that may pass.
struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

std::string joined_scopes(std::initializer_list<std::string> scopes) {
  std::vector<std::string> all;
  std::istringstream words{fmt::to_string(fmt::join(scopes, " "))};
  for (std::string word; words >> word;) {
    if (std::ranges::count(all, word) == 0) all.push_back(word);
  }
  return fmt::to_string(fmt::join(all, " "));
}

Parameters without_empty(Parameters parameters) {
  std::erase_if(parameters, [](const auto& parameter) { return parameter.second.empty(); });
  return parameters;
}

rpc::Fetched post_as_client(const Courier& courier, const std::string& endpoint, const Login& login,
                            Parameters form) {
  std::string headers;
  if (login.client_auth == "client_secret_basic") {
    const auto pair = rpc::percent_encoded(login.client_id) + ':' + rpc::percent_encoded(login.client_secret);
    headers = fmt::format("Authorization: Basic {}\r\n", rpc::to_base64(pair));
  } else {
    form["client_id"] = login.client_id;
    if (login.client_auth == "client_secret_post") form["client_secret"] = login.client_secret;
  }
  return courier.post(endpoint, "application/x-www-form-urlencoded",
                      rpc::to_query(without_empty(std::move(form))), headers);
}

std::string request_tokens(const Courier& courier, const Login& login, Parameters form,
                           bool is_own_client = false) {
  form["resource"] = login.resource;
  const auto answer = post_as_client(courier, login.token_endpoint, login, form);
  const auto json = Json::parse(answer.body);
  const auto token = json["access_token"].string();
  const bool fits_header = std::ranges::all_of(token, [](char byte) { return byte > ' ' && byte <= '~'; });
  if (answer.head.status == 200 && !token.empty() && fits_header) return std::string{json.text()};

  // Its description is left out, since some providers quote the token there.
  const auto error = json["error"].string().substr(0, 40);
  const auto text = fmt::format("the token endpoint answered HTTP {}{}{}", answer.head.status,
                                error.empty() ? "" : ", ", error);
  // A client that registered itself and has been forgotten can only register anew, which a login does.
  const bool is_forgotten = error == "invalid_client" && is_own_client;
  if (answer.head.status < 500 && (error == "invalid_grant" || error == "bad_refresh_token" || is_forgotten))
    throw Rejected{text};
  throw std::runtime_error{text};
}

void take_tokens(const std::string& answer, Login& login) {
  const Json json{answer};
  login.access_token = json["access_token"].string();
  if (!json["refresh_token"].string().empty()) login.refresh_token = json["refresh_token"].string();
  // Some providers send the number as a string.
  const auto lifetime = json["expires_in"].is_string() ? Json{json["expires_in"].string()}.number()
                                                       : json["expires_in"].number();
  constexpr double ten_years = 3.2e8;
  login.obtained_at = rpc::seconds_since_1970();
  login.expires_at =
      lifetime > 0 ? login.obtained_at + static_cast<std::int64_t>(std::min(*lifetime, ten_years)) : 0;
}

std::string missing_client(const Account& account, const Provider& provider) {
  const auto& settings = account.settings;
  const bool has_document =
      !settings.client_metadata_url.empty() && provider.says("client_id_metadata_document_supported");
  if (!settings.client_id.empty() || has_document || provider.has("registration_endpoint")) return {};
  return fmt::format(
      "its provider, {0}, registers no clients by itself. Register one there with the redirect URI "
      "http://127.0.0.1:8628/callback, and set servers.{1}.oauth = {{ client_id = \"...\", client_secret = "
      "\"...\", callback_port = 8628 }}",
      excerpt(provider.text("issuer")), account.server);
}

void register_client(const Courier& courier, const Provider& provider, Login& login) {
  const bool is_public = provider.lists("token_endpoint_auth_methods_supported", "none") ||
                         !provider.has("token_endpoint_auth_methods_supported");
  const auto method = client_auth_for(provider, !is_public);
  const auto answer = courier.post(
      provider.text("registration_endpoint"), "application/json",
      fmt::format(
          R"({{"client_name":"mcp-gateway","redirect_uris":[{}],"grant_types":["authorization_code","refresh_token"],)"
          R"("response_types":["code"],"token_endpoint_auth_method":"{}","application_type":"{}"}})",
          quote(login.redirect_uri), method, login.redirect_uri.starts_with("https:") ? "web" : "native"));
  const auto json = Json::parse(answer.body);
  login.client_id = json["client_id"].string();
  login.client_secret = json["client_secret"].string();
  login.client_auth =
      json["token_endpoint_auth_method"] ? json["token_endpoint_auth_method"].string() : method;
  if (answer.head.status >= 300 || login.client_id.empty()) {
    throw std::runtime_error{
        fmt::format("its provider refused to register a client, with HTTP {} {}. Register one there, and set "
                    "oauth.client_id",
                    answer.head.status, excerpt(json["error_description"].string()))};
  }
}

// All of a new login but its tokens.
Login prepare(const Account& account, const Courier& courier, const Protection& protection,
              const std::string& redirect_uri) {
  const auto& provider = protection.provider;
  const auto& settings = account.settings;
  if (const auto missing = missing_client(account, provider); !missing.empty())
    throw std::runtime_error{missing};
  const auto former = read_login(account);
  Login login{provider.text("issuer"), provider.text("token_endpoint"), provider.text("revocation_endpoint")};
  login.redirect_uri = redirect_uri;
  login.resource = settings.resource.value_or(protection.resource);
  const bool is_same_issuer = former.issuer == login.issuer;
  login.scope = joined_scopes(
      {settings.scopes ? fmt::to_string(fmt::join(*settings.scopes, " ")) : protection.scope,
       is_same_issuer && !former.wanted_scope.empty() ? former.scope : "", former.wanted_scope});

  if (!settings.client_id.empty()) {
    if (!former.issuer.empty() && !is_same_issuer && former.client_id == settings.client_id) {
      throw std::runtime_error{
          fmt::format("it now names the issuer {}, and its oauth.client_id is one of {}. If that is right, "
                      "run: mcp-gateway logout {}",
                      excerpt(login.issuer), former.issuer, account.server)};
    }
    login.client_id = settings.client_id;
    login.client_secret = settings.client_secret;
    login.client_auth = client_auth_for(provider, !settings.client_secret.empty());
  } else if (!settings.client_metadata_url.empty() &&
             provider.says("client_id_metadata_document_supported")) {
    login.client_id = settings.client_metadata_url;
    login.client_auth = "none";
  } else {
    // Anew each time: the port may be another, and providers forget clients without a word.
    register_client(courier, provider, login);
  }
  return login;
}

}  // namespace

std::string client_auth_for(const Provider& provider, bool has_secret) {
  constexpr std::string_view key = "token_endpoint_auth_methods_supported";
  if (!has_secret) return "none";
  return provider.lists(key, "client_secret_post") && !provider.lists(key, "client_secret_basic")
             ? "client_secret_post"
             : "client_secret_basic";
}

Authorization::Authorization(const Courier& courier, const Provider& provider, Login prepared,
                             Parameters more)
    : state{rpc::unguessable_id()},
      verifier{rpc::unguessable_id() + rpc::unguessable_id()},
      needs_issuer{provider.says("authorization_response_iss_parameter_supported")},
      login{std::move(prepared)} {
  if (!provider.lists("code_challenge_methods_supported", "S256"))
    throw std::runtime_error{"its provider does not offer PKCE with S256"};
  const auto endpoint = courier.vet(provider.text("authorization_endpoint"));
  courier.vet(login.token_endpoint);
  more.insert({{"response_type", "code"},
               {"client_id", login.client_id},
               {"redirect_uri", login.redirect_uri},
               {"state", state},
               {"code_challenge", rpc::to_base64url(rpc::sha256(verifier))},
               {"code_challenge_method", "S256"},
               {"resource", login.resource},
               {"scope", login.scope}});
  url = endpoint.origin() + endpoint.target + (endpoint.target.find('?') == std::string::npos ? '?' : '&') +
        rpc::to_query(without_empty(more));
}

std::string Authorization::redeem(const Courier& courier, const Parameters& reply) const {
  const auto value = [&](const std::string& key) { return reply.contains(key) ? reply.at(key) : ""; };
  if (!rpc::equal_in_constant_time(value("state"), state))
    throw std::runtime_error{"that reply belongs to another login"};
  // Before anything else in it is believed, since it may come from another provider than the one asked.
  if (reply.contains("iss") ? value("iss") != login.issuer : needs_issuer) {
    throw std::runtime_error{fmt::format("the reply does not come from the issuer {}", login.issuer)};
  }
  if (value("code").empty()) {
    throw std::runtime_error{fmt::format("the provider refused: {} {}", excerpt(value("error")),
                                         excerpt(value("error_description")))};
  }
  return request_tokens(courier, login,
                        {{"grant_type", "authorization_code"},
                         {"code", value("code")},
                         {"redirect_uri", login.redirect_uri},
                         {"code_verifier", verifier}});
}

Authorization begin_login(const Account& account, const std::string& redirect_uri) {
  const Courier courier{account.url, account.ca_file};
  const auto protection = discover(account, courier, std::nullopt);
  auto login = prepare(account, courier, protection, redirect_uri);
  Parameters more;
  // An OpenID provider gives a refresh token only for this scope, and only with a prompt for it.
  if (protection.provider.lists("scopes_supported", "offline_access")) {
    login.scope = joined_scopes({login.scope, "offline_access"});
    more["prompt"] = "consent";
  }
  return {courier, protection.provider, std::move(login), more};
}

void finish_login(const Account& account, const Authorization& authorization, const Parameters& reply) {
  auto login = authorization.login;
  take_tokens(authorization.redeem({account.url, account.ca_file}, reply), login);
  LockedLogin{account}.write(login);
}

std::string obstacle_to_login(const Account& account) try {
  return missing_client(account, discover(account, {account.url, account.ca_file}, std::nullopt).provider);
} catch (const std::runtime_error& error) {
  return error.what();
}

Login renew(const Account& account, const Login& spent, const std::optional<Challenge>& challenge) {
  const auto& settings = account.settings;
  // Without anything to renew there is no need for a lock, nor for a home that can be written.
  if (!settings.is_for_machine && read_login(account, spent).access_token.empty()) return {};
  const LockedLogin stored{account};
  auto login = read_login(account, spent);
  const bool is_due = login.refresh_at() != 0 && rpc::seconds_since_1970() >= login.refresh_at();
  if (!login.access_token.empty() && login.access_token != spent.access_token && !is_due) return login;

  const Courier courier{account.url, account.ca_file};
  if (settings.is_for_machine) {
    login = prepare(account, courier, discover(account, courier, challenge), {});
    take_tokens(
        request_tokens(courier, login, {{"grant_type", "client_credentials"}, {"scope", login.scope}}),
        login);
  } else if (login.refresh_token.empty()) {
    return challenge ? Login{} : login;
  } else {
    if (login.client_id == settings.client_id)
      login.client_secret = settings.client_secret;  // it may have been rotated
    try {
      take_tokens(request_tokens(courier, login,
                                 {{"grant_type", "refresh_token"}, {"refresh_token", login.refresh_token}},
                                 login.client_id != settings.client_id),
                  login);
    } catch (const Rejected&) {
      login.access_token = login.refresh_token = "";
    }
  }
  try {
    stored.write(login);
  } catch (const std::runtime_error&) {
    // The refresh token is spent, so its successor must not be lost. It is stored when Redis is back.
    if (!account.cluster) throw;
  }
  return login;
}

void note_wanted_scope(const Account& account, const std::string& scope) {
  const LockedLogin stored{account};
  auto login = read_login(account);
  const auto wanted = joined_scopes({login.wanted_scope, excerpt(scope)});
  constexpr std::size_t longest = 2000;
  if (std::exchange(login.wanted_scope, wanted) != wanted && wanted.size() <= longest) stored.write(login);
}

std::string log_out(const Account& account) {
  const LockedLogin stored{account};
  std::string trouble;
  try {
    const auto login = read_login(account);
    if (login.revocation_endpoint.empty() && !login.access_token.empty())
      trouble = "its provider offers no revocation";
    const Courier courier{account.url, account.ca_file};
    for (const auto& [kind, token] :
         {std::pair{"refresh_token", login.refresh_token}, {"access_token", login.access_token}}) {
      if (token.empty() || !trouble.empty()) continue;
      const auto answer = post_as_client(courier, login.revocation_endpoint, login,
                                         {{"token", token}, {"token_type_hint", kind}});
      // A self-contained access token cannot be revoked, and soon expires.
      if (answer.head.status != 200 && !Json::parse(answer.body)["error"].is("unsupported_token_type")) {
        trouble = fmt::format("its provider answered HTTP {}", answer.head.status);
      }
    }
  } catch (const std::runtime_error& error) {
    trouble = error.what();
  }
  stored.remove();
  return trouble;
}

}  // namespace auth
