#include "auth/tokens.hpp"

#include <algorithm>

#include "rpc/crypto.hpp"
#include "rpc/http_reader.hpp"

namespace auth {

std::string make_token() { return "mcpgw_" + rpc::to_hex(rpc::random_bytes(32)); }

std::string digest_of(std::string_view token) { return rpc::to_hex(rpc::sha256(token)); }

const std::string* Tokens::client_for(std::string_view authorization) const {
  constexpr std::string_view scheme = "Bearer ";
  if (!rpc::same_ignoring_case(authorization.substr(0, scheme.size()), scheme)) return nullptr;
  const auto start = authorization.find_first_not_of(' ', scheme.size());
  if (start == std::string_view::npos) return nullptr;
  const auto found = clients_.find(digest_of(authorization.substr(start)));
  return found != clients_.end() ? &found->second : nullptr;
}

}  // namespace auth
