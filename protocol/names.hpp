// The alphabets of names.
#pragma once

#include <algorithm>
#include <string_view>

namespace protocol {

// A-Za-z0-9_- is all that every model's API takes in a tool's name.
constexpr bool is_plain(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_' || letter == '-';
}

constexpr bool is_plain_name(std::string_view name) { return std::ranges::all_of(name, is_plain); }

// A token, in RFC 9110's words.
constexpr bool is_header_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char letter) {
    return is_plain(letter) || std::string_view{"!#$%&'*+.^`|~"}.find(letter) != std::string_view::npos;
  });
}

}  // namespace protocol
