// Base64 in the standard, padded alphabet.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rpc {

std::string to_base64(std::string_view bytes);

// Accepts only the one spelling that to_base64() would give.
std::optional<std::string> from_base64(std::string_view text);

}  // namespace rpc
