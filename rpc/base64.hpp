// Base64.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rpc {

std::string to_base64(std::string_view bytes);

// Accepts only the one spelling that to_base64() would give.
std::optional<std::string> from_base64(std::string_view text);

// The URL alphabet, without padding.
std::string to_base64url(std::string_view bytes);
std::optional<std::string> from_base64url(std::string text);

}  // namespace rpc
