// Text that a client or Redis keeps for the gateway, and can neither read, forge nor use for anything else.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace store {

class Sealer {
 public:
  // Without a secret, what it seals opens only in this process.
  explicit Sealer(std::string secret = {}) : secret_{std::move(secret)} {}

  // The result fits in a URL, a header or a JSON string. Without a lifetime it is the same each time.
  std::string seal(std::string_view content, std::string_view purpose,
                   std::optional<std::chrono::seconds> lifetime = std::nullopt) const;
  // Nothing if the text was changed, has expired, or was sealed for another purpose.
  std::optional<std::string> open(std::string_view sealed, std::string_view purpose) const;
  // A name for the text that tells nothing of it.
  std::string digest(std::string_view text) const;

 private:
  std::string key(std::string_view use) const;

  mutable std::string secret_;  // made at first use, since starting OpenSSL's generator takes a while
};

}  // namespace store
