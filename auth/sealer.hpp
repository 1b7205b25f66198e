// Text that a client carries for the gateway, and can neither forge nor use for anything else.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace auth {

// It signs and does not encrypt: what it seals is what a server would have given that client anyway.
// The key lasts as long as the process.
class Sealer {
 public:
  std::string seal(std::string_view content, std::string_view purpose, std::chrono::seconds lifetime);
  // Nothing if the text was changed, has expired, or was sealed for another purpose.
  std::optional<std::string> open(std::string_view sealed, std::string_view purpose);

 private:
  std::string signature(std::string_view body, std::string_view purpose);

  std::string key_;  // made at first use, since starting OpenSSL's generator takes a while
  std::uint64_t serial_ = 0;
};

}  // namespace auth
