// Checks signed JSON Web Tokens: RS256, PS256, ES256 and EdDSA, on OpenSSL.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocol/json.hpp"

struct evp_pkey_st;

namespace auth {

struct Expectations {
  std::string_view issuer;
  std::string_view audience;
  std::int64_t now;
};

struct Checked {
  std::string claims;  // JSON; empty if the token is refused
  std::string_view refusal{};
  bool wants_other_keys = false;  // the issuer may have rolled its keys over
};

class KeySet {
 public:
  KeySet() = default;
  // Keys that are weak, of another type or not for signing are left out.
  explicit KeySet(protocol::Json jwks);

  // A token only chooses among these keys, and each key allows only the algorithms of its own type.
  Checked check(std::string_view token, const Expectations& expected) const;

 private:
  struct Key {
    std::string id;
    std::vector<std::string> algorithms;
    std::shared_ptr<evp_pkey_st> key;
  };

  std::vector<Key> keys_;
};

}  // namespace auth
