// Small JSON values, built and compared as text.
#pragma once

#include <string>
#include <vector>

#include "protocol/json.hpp"

namespace manage {

using protocol::Json;
using protocol::quote;
using Strings = std::vector<std::string>;
// The way to a value: the keys of objects, and positions in arrays as digits.
using Keys = Strings;

// An object that keeps its members in order. Values are JSON text.
class Object {
 public:
  Object() = default;
  explicit Object(Json object);

  // An empty text removes the member.
  Object& set(const std::string& key, std::string_view json);
  Json operator[](std::string_view key) const;
  bool empty() const { return members_.empty(); }
  std::string text() const;
  // For set(), so that an empty object is left out.
  std::string text_if_any() const { return empty() ? "" : text(); }

 private:
  std::vector<std::pair<std::string, std::string>> members_;
};

// A string's value, or another scalar as it is written: people leave the quotes off a port.
std::string text_of(Json scalar);
// An array's elements in that way. A lone string counts as an array of one.
Strings strings_of(Json array);
std::string array_of(const Strings& strings);

Json value_at(Json root, const Keys& keys);
// Whether they differ only in spacing, escapes and the order of keys.
bool same(Json left, Json right);

inline bool has(const Strings& strings, std::string_view one) {
  return std::ranges::find(strings, one) != strings.end();
}
inline bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
inline Keys operator/(Keys keys, std::string key) {
  keys.push_back(std::move(key));
  return keys;
}

std::string replaced(std::string text, std::string_view part, std::string_view with);
// With `_` for each character that is no letter, no digit and not among `kept`.
std::string underscored(std::string text, std::string_view kept);
// In capitals, with one `_` between words.
std::string variable_name(std::string_view words);

}  // namespace manage
