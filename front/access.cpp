#include "front/access.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "metrics/log.hpp"
#include "rpc/base64.hpp"
#include "rpc/crypto.hpp"

namespace front {

std::vector<std::string> allowed_hosts(const config::Config& config) {
  auto hosts = config.http.allowed_hosts;
  if (config.http.public_url) hosts.push_back(config.http.public_url->address.host);
  return hosts;
}

bool is_allowed_host(std::string_view host, const std::vector<std::string>& allowed, bool is_loopback) {
  // Beyond loopback a token is needed, which a rebound page does not have.
  if (!is_loopback && allowed.empty()) return true;
  const auto name = rpc::Address::host_of(host);
  if (!name) return false;
  const rpc::Address named{*name};
  return named.is_loopback() || (!is_loopback && named.is_numeric()) ||
         std::ranges::count(allowed, *name) > 0;
}

bool is_operator(const config::Config& config, std::string_view authorization) {
  auto token = std::string{authorization.substr(authorization.find(' ') + 1)};
  if (rpc::same_ignoring_case(authorization.substr(0, authorization.find(' ')), "Basic")) {
    const auto pair = rpc::from_base64(token).value_or("");
    token = pair.substr(pair.find(':') + 1);
  }
  const auto digest = auth::digest_of(token);
  return std::ranges::any_of(config.clients, [&](const config::Client& client) {
    return !client.profile && rpc::equal_in_constant_time(client.token_sha256, digest);
  });
}

Access::Access(rpc::Loop& loop, const config::Config& config, const rpc::Address& address,
               bool must_be_guarded, const Access* former)
    : hosts_{allowed_hosts(config)},
      origins_{config.http.allowed_origins},
      is_loopback_{address.is_loopback()},
      needs_token_{config.tells_clients_apart() || must_be_guarded} {
  const auto& public_url = config.http.public_url;
  if (public_url) origins_.push_back(*public_url);
  const bool is_public = public_url && !public_url->address.is_loopback();
  if (!needs_token_ && (!is_loopback_ || is_public)) {
    throw config::Error{
        fmt::format("Anyone who can reach {} could use every server. Add a client to {} first: run "
                    "mcp-gateway token NAME.",
                    is_public ? public_url->origin() : address.text(), config.file.string())};
  }
  if (former != nullptr && former->issuer_ && former->issuer_->settings() == config.auth) {
    issuer_ = former->issuer_;
  } else if (config.auth) {
    issuer_ = std::make_shared<auth::Issuer>(loop, *config.auth, [](const std::string& error) {
      logging::warning("The keys of auth.issuer cannot be fetched: {}", error);
    });
  }
  for (const auto& client : config.clients) {
    if (client.problem.empty()) {
      tokens_.add(client.token_sha256, client.name);
    } else {
      logging::warning("Client \"{}\" cannot log in: {}", client.name, client.problem);
    }
  }
}

bool Access::allows_origin(std::string_view origin, std::uint16_t own_port) const {
  const auto url = rpc::Url::parse(origin);
  return url &&
         ((url->address.is_loopback() && url->address.port == own_port) ||
          std::ranges::any_of(origins_, [&](const rpc::Url& allowed) { return allowed.same_origin(*url); }));
}

auth::Verdict Access::check(std::string_view authorization, bool has_waited) const {
  using Kind = auth::Verdict::Kind;
  if (!needs_token_) return {Kind::granted};
  const auto token = auth::bearer_token(authorization);
  if (const auto* client = tokens_.client_for(token)) return {Kind::granted, {*client}};
  return issuer_ && !token.empty() ? issuer_->check(token, has_waited) : auth::Verdict{Kind::invalid};
}

}  // namespace front
