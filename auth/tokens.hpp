// The bearer tokens of [clients].
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

namespace auth {

// The token in an Authorization header. Empty if there is none.
std::string_view bearer_token(std::string_view authorization);

std::string make_token();
// As `token_sha256` has it.
std::string digest_of(std::string_view token);

// Only digests are kept and compared, so the time that a look-up takes tells nothing of a token.
class Tokens {
 public:
  void add(const std::string& digest, const std::string& client) { clients_.emplace(digest, client); }
  // Null if it is nobody's.
  const std::string* client_for(std::string_view token) const;

 private:
  std::unordered_map<std::string, std::string> clients_;
};

}  // namespace auth
