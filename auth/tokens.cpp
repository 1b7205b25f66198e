#include "auth/tokens.hpp"

#include <algorithm>

#include "rpc/crypto.hpp"
#include "rpc/http_reader.hpp"

namespace auth {

std::string make_token() { return "mcpgw_" + rpc::to_hex(rpc::random_bytes(32)); }

std::string digest_of(std::string_view token) { return rpc::to_hex(rpc::sha256(token)); }

std::string_view bearer_token(std::string_view authorization) {
  constexpr std::string_view scheme = "Bearer ";
  if (!rpc::same_ignoring_case(authorization.substr(0, scheme.size()), scheme)) return {};
  return authorization.substr(
      std::min(authorization.find_first_not_of(' ', scheme.size()), authorization.size()));
}

const std::string* Tokens::client_for(std::string_view token) const {
  const auto found = token.empty() || clients_.empty() ? clients_.end() : clients_.find(digest_of(token));
  return found != clients_.end() ? &found->second : nullptr;
}

}  // namespace auth
