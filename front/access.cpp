#include "front/access.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "metrics/log.hpp"

namespace front {

Access::Access(const config::Config& config, const rpc::Address& address)
    : hosts_{config.http.allowed_hosts},
      origins_{config.http.allowed_origins},
      is_loopback_{address.is_loopback()},
      needs_token_{!config.clients.empty()} {
  const auto& public_url = config.http.public_url;
  if (public_url) {
    hosts_.push_back(public_url->address.host);
    origins_.push_back(*public_url);
  }
  const bool is_public = public_url && !public_url->address.is_loopback();
  if (!needs_token_ && (!is_loopback_ || is_public)) {
    throw config::Error{
        fmt::format("Anyone who can reach {} could use every server. Add a client to {} first: run "
                    "mcp-gateway token NAME.",
                    is_public ? public_url->origin() : address.text(), config.file.string())};
  }
  for (const auto& client : config.clients) {
    if (client.problem.empty()) {
      tokens_.add(client.token_sha256, client.name);
    } else {
      logging::warning("Client \"{}\" cannot log in: {}", client.name, client.problem);
    }
  }
}

bool Access::allows_host(std::string_view host) const {
  // Beyond loopback a token is needed, which a rebound page does not have.
  if (!is_loopback_ && hosts_.empty()) return true;
  const auto name = rpc::Address::host_of(host);
  if (!name) return false;
  const rpc::Address named{*name};
  return named.is_loopback() || (!is_loopback_ && named.is_numeric()) ||
         std::ranges::count(hosts_, *name) > 0;
}

bool Access::allows_origin(std::string_view origin, std::uint16_t own_port) const {
  const auto url = rpc::Url::parse(origin);
  return url &&
         ((url->address.is_loopback() && url->address.port == own_port) ||
          std::ranges::any_of(origins_, [&](const rpc::Url& allowed) { return allowed.same_origin(*url); }));
}

const std::string* Access::client_for(std::string_view authorization) const {
  static const std::string anonymous;
  return needs_token_ ? tokens_.client_for(authorization) : &anonymous;
}

}  // namespace front
