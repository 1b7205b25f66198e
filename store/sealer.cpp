#include "store/sealer.hpp"

#include <fmt/format.h>

#include "rpc/base64.hpp"
#include "rpc/crypto.hpp"
#include "rpc/wall_clock.hpp"

namespace store {

std::string Sealer::key(std::string_view use) const {
  if (secret_.empty()) secret_ = rpc::random_bytes(32);
  return rpc::hmac_sha256(secret_, use);
}

// What is encrypted is EXPIRY.CONTENT, where an expiry of 0 is none.
std::string Sealer::seal(std::string_view content, std::string_view purpose,
                         std::optional<std::chrono::seconds> lifetime) const {
  const auto expiry = lifetime ? rpc::seconds_since_1970() + lifetime->count() : 0;
  return rpc::to_base64url(rpc::encrypt(key("seal"), fmt::format("{}.{}", expiry, content), purpose));
}

std::optional<std::string> Sealer::open(std::string_view sealed, std::string_view purpose) const {
  const auto plain =
      rpc::decrypt(key("seal"), rpc::from_base64url(std::string{sealed}).value_or(""), purpose);
  if (!plain) return std::nullopt;
  const auto expiry = std::stoll(*plain);
  if (expiry != 0 && expiry < rpc::seconds_since_1970()) return std::nullopt;
  return plain->substr(plain->find('.') + 1);
}

std::string Sealer::digest(std::string_view text) const {
  return rpc::to_hex(rpc::hmac_sha256(key("digest"), text).substr(0, 16));
}

}  // namespace store
