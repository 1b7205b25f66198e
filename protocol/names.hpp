// The alphabets of names.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace protocol {

// A-Za-z0-9_- is all that every model's API takes in a tool's name.
constexpr bool is_plain(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
}

constexpr bool is_plain_name(std::string_view name) { return std::ranges::all_of(name, is_plain); }

// A key as a parser that ignores case would see it. Go's also folds the long s and the Kelvin sign.
inline std::string folded(std::string_view key) {
  std::string result;
  while (!key.empty()) {
    const std::size_t width = key.starts_with("\u017F") ? 2 : key.starts_with("\u212A") ? 3 : 1;
    const bool upper = key[0] >= 'A' && key[0] <= 'Z';
    result += width == 2 ? 's' : width == 3 ? 'k' : upper ? static_cast<char>(key[0] - 'A' + 'a') : key[0];
    key.remove_prefix(width);
  }
  return result;
}

// A token, in RFC 9110's words.
constexpr bool is_header_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char letter) {
    return is_plain(letter) || std::string_view{"!#$%&'*+.^`|~"}.find(letter) != std::string_view::npos;
  });
}

}  // namespace protocol
