#include "auth/sealer.hpp"

#include <fmt/format.h>

#include "auth/login.hpp"
#include "rpc/base64.hpp"
#include "rpc/crypto.hpp"

namespace auth {

std::string Sealer::signature(std::string_view body, std::string_view purpose) {
  if (key_.empty()) key_ = rpc::random_bytes(32);
  return rpc::to_hex(rpc::hmac_sha256(key_, fmt::format("{} {}", body, purpose)));
}

// EXPIRY.SERIAL.CONTENT.SIGNATURE
std::string Sealer::seal(std::string_view content, std::string_view purpose, std::chrono::seconds lifetime) {
  const auto body =
      fmt::format("{}.{}.{}", seconds_since_1970() + lifetime.count(), ++serial_, rpc::to_base64(content));
  return body + '.' + signature(body, purpose);
}

std::optional<std::string> Sealer::open(std::string_view sealed, std::string_view purpose) {
  const auto end = sealed.rfind('.');
  if (end == std::string_view::npos) return std::nullopt;
  const auto body = sealed.substr(0, end);
  if (body.find(' ') != std::string_view::npos) return std::nullopt;  // it would shift the purpose
  if (!rpc::equal_in_constant_time(sealed.substr(end + 1), signature(body, purpose))) return std::nullopt;
  if (std::stoll(std::string{body.substr(0, body.find('.'))}) < seconds_since_1970()) return std::nullopt;
  return rpc::from_base64(body.substr(body.rfind('.') + 1));
}

}  // namespace auth
