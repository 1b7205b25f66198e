#include "auth/discovery.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "protocol/compose.hpp"
#include "protocol/revision.hpp"
#include "rpc/tcp.hpp"

namespace auth {
namespace {

using protocol::excerpt;
using protocol::Json;

std::string path_of(const rpc::Url& url) {
  auto path = url.target.substr(0, url.target.find('?'));
  if (path.ends_with('/')) path.pop_back();
  return path;
}

// Some servers let `initialize` through, and ask for a login only when they are used.
Challenge provoke_challenge(const Account& account) {
  const auto hello = fmt::format(R"({{"protocolVersion":"{}","capabilities":{{}},"clientInfo":{}}})",
                                 name_of(protocol::last_handshake_revision), protocol::own_info);
  const std::string accept = "Accept: application/json, text/event-stream\r\n";
  const auto headers = accept + "Content-Type: application/json\r\n";
  for (const rpc::Fetch& request :
       {rpc::Fetch{"POST", account.url, headers, protocol::request("1", protocol::Method::initialize, hello),
                   account.ca_file},
        rpc::Fetch{"POST", account.url, headers, protocol::request("2", protocol::Method::tools_list),
                   account.ca_file},
        rpc::Fetch{"GET", account.url, accept, {}, account.ca_file}}) {
    const auto answer = rpc::fetch(request);
    if (answer.head.status == 401) return Challenge::from(answer.head);
  }
  return {};
}

std::string first_found(const Courier& courier, const std::vector<std::string>& urls) {
  for (const auto& url : urls) {
    if (auto text = courier.get(url); !text.empty()) return text;
  }
  return {};
}

std::string provider_metadata(const Courier& courier, const std::string& issuer) {
  const auto url = courier.vet(issuer);
  const auto origin = url.origin();
  const auto path = path_of(url);
  std::vector urls{origin + "/.well-known/oauth-authorization-server" + path,
                   origin + "/.well-known/openid-configuration" + path};
  if (!path.empty()) urls.push_back(origin + path + "/.well-known/openid-configuration");
  return first_found(courier, urls);
}

// Before 2025-06-18 the server was its own authorization server, and needed no metadata.
Provider provider_at_origin(const Courier& courier, const rpc::Url& server) {
  Provider provider{provider_metadata(courier, server.origin())};
  if (provider.metadata.empty()) {
    return {fmt::format(
        R"({{"issuer":"{0}","authorization_endpoint":"{0}/authorize","token_endpoint":"{0}/token",)"
        R"("registration_endpoint":"{0}/register","code_challenge_methods_supported":["S256"]}})",
        server.origin())};
  }
  if (!courier.vet(provider.text("issuer")).same_origin(server))
    throw std::runtime_error{"its metadata names an issuer of another origin"};
  return provider;
}

// Otherwise a server could have the gateway fetch it a token that is good for another.
void check_resource(const std::string& resource, const rpc::Url& server) {
  const auto url = rpc::Url::parse(resource);
  if (!url || !url->same_origin(server) || !(path_of(server) + '/').starts_with(path_of(*url) + '/')) {
    throw std::runtime_error{
        fmt::format("its resource metadata is about \"{}\", which is another server", excerpt(resource))};
  }
}

}  // namespace

Challenge Challenge::from(const rpc::HttpHead& head) {
  static const RE2 parameter{R"re(([\w-]+) *= *(?:"((?:[^"\\]|\\.)*)"|([^ ,]*)))re"};
  const auto header = head.joined("www-authenticate");
  Challenge challenge;
  re2::StringPiece rest{header};
  for (std::string name, quoted, bare; RE2::FindAndConsume(&rest, parameter, &name, &quoted, &bare);) {
    if (rpc::same_ignoring_case(name, "resource_metadata")) challenge.resource_metadata = quoted + bare;
    if (rpc::same_ignoring_case(name, "scope")) challenge.scope = quoted + bare;
    if (rpc::same_ignoring_case(name, "error")) challenge.lacks_scope = quoted + bare == "insufficient_scope";
  }
  return challenge;
}

Courier::Courier(rpc::Url home, std::filesystem::path ca_file)
    : home_{std::move(home)}, ca_file_{std::move(ca_file)}, reach_{rpc::reach_of(home_.address)} {}

rpc::Url Courier::vet(const std::string& text) const {
  const auto url = rpc::Url::parse(text);
  if (!url || !url->credentials.empty())
    throw std::runtime_error{fmt::format("\"{}\" is no HTTP URL", excerpt(text))};
  if (!url->tls && !(home_.address.is_loopback() && url->address.is_loopback())) {
    throw std::runtime_error{fmt::format("OAuth needs HTTPS, which {} is not", url->origin())};
  }
  if (rpc::reach_of(url->address) < reach_) {
    throw std::runtime_error{
        fmt::format("it points to {}, a more private address than its own", url->origin())};
  }
  return *url;
}

rpc::Fetched Courier::post(const std::string& url, std::string_view type, std::string body,
                           const std::string& headers) const {
  return rpc::fetch({"POST", vet(url),
                     fmt::format("Accept: application/json\r\nContent-Type: {}\r\n{}", type, headers),
                     std::move(body), ca_file_, reach_});
}

std::string Courier::get(const std::string& url) const {
  const auto answer = rpc::fetch({"GET", vet(url), "Accept: application/json\r\n", {}, ca_file_, reach_});
  if (answer.head.status >= 500 || answer.head.status == 429) {
    throw std::runtime_error{fmt::format("{} answered HTTP {}", vet(url).origin(), answer.head.status)};
  }
  const auto json = Json::parse(answer.body);
  return answer.head.status == 200 && json.is_object() ? std::string{json.text()} : "";
}

bool Provider::lists(std::string_view key, std::string_view value) const {
  return std::ranges::any_of(Json{metadata}[key].elements(), [&](Json each) { return each.is(value); });
}

Provider find_provider(const Courier& courier, const std::string& issuer) {
  Provider provider{provider_metadata(courier, issuer)};
  if (provider.metadata.empty())
    throw std::runtime_error{fmt::format("the issuer {} publishes no metadata", excerpt(issuer))};
  if (provider.text("issuer") != issuer) {
    throw std::runtime_error{fmt::format("the metadata of {} names another issuer, {}", excerpt(issuer),
                                         excerpt(provider.text("issuer")))};
  }
  return provider;
}

Protection discover(const Account& account, const Courier& courier, std::optional<Challenge> challenge) {
  if (!challenge) challenge = provoke_challenge(account);
  const auto well_known = account.url.origin() + "/.well-known/oauth-protected-resource";
  const auto text = first_found(courier, challenge->resource_metadata.empty()
                                             ? std::vector{well_known + path_of(account.url), well_known}
                                             : std::vector{challenge->resource_metadata});
  if (text.empty())
    return {provider_at_origin(courier, account.url), account.url.origin() + path_of(account.url),
            challenge->scope};

  const Json metadata{text};
  const auto resource = metadata["resource"].string();
  check_resource(resource, account.url);
  const auto issuers = metadata["authorization_servers"].elements();
  std::string supported;
  for (const auto scope : metadata["scopes_supported"].elements())
    supported += (supported.empty() ? "" : " ") + scope.string();
  return {issuers.empty() ? provider_at_origin(courier, account.url)
                          : find_provider(courier, issuers.front().string()),
          resource, challenge->scope.empty() ? supported : challenge->scope};
}

}  // namespace auth
