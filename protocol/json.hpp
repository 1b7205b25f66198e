// A JSON value as the bytes that it came in.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace protocol {

struct Member;

// A view of valid JSON, or of nothing where a value is absent.
//
// Looking inside an object or array walks it again, so the hot path reads a Message's fields instead.
class Json {
 public:
  constexpr Json() = default;
  constexpr explicit Json(std::string_view valid_text) : text_{valid_text} {}

  // A view of the object or array in any text. Absent if there is none, or the text is not JSON.
  static Json parse(std::string_view text);

  explicit operator bool() const { return !text_.empty(); }
  std::string_view text() const { return text_; }
  std::string_view text_or(std::string_view absent) const { return text_.empty() ? absent : text_; }

  bool is_object() const { return text_.starts_with('{'); }
  bool is_array() const { return text_.starts_with('['); }
  bool is_string() const { return text_.starts_with('"'); }
  bool is_null() const { return text_.starts_with('n'); }
  bool is_true() const { return text_.starts_with('t'); }
  bool is_false() const { return text_.starts_with('f'); }
  bool is_number() const { return *this && (text_[0] == '-' || (text_[0] >= '0' && text_[0] <= '9')); }

  // A string's unescaped value, kept in `scratch` if need be. Empty for any other type.
  std::string_view string(std::string& scratch) const;
  std::string string() const;
  bool is(std::string_view value) const;
  std::optional<std::int64_t> integer() const;
  std::optional<double> number() const;

  // Each is empty or absent when this is not the type that it needs.
  std::vector<Member> members() const;
  std::vector<Json> elements() const;
  // How many of those. A list of them takes up to eight times their bytes, so ask before listing a peer's.
  std::size_t size() const;
  Member member(std::string_view key) const;
  Json operator[](std::string_view key) const;

 private:
  std::string_view text_;
};

struct Member {
  Json key;  // absent for an array's element
  Json value;

  explicit operator bool() const { return static_cast<bool>(value); }
  std::string_view text() const { return {(key ? key : value).text().begin(), value.text().end()}; }
};

// The last of that name, which is the one that most parsers keep.
Member find(const std::vector<Member>& members, std::string_view key);

// The line, from 1, on which a text stops being JSON.
std::size_t line_of_error(std::string_view text);

// Whether two ids or tokens name the same thing, however their strings are escaped.
bool same_scalar(Json left, Json right);

// Any bytes as a JSON string. What is not UTF-8 becomes U+FFFD.
std::string quote(std::string_view text);
void append_quoted(std::string& out, std::string_view text);

// The one spelling of a value, for people to read: keys in order, one member a line, strings escaped
// only where they must be. Numbers stay as they are.
std::string canonical(Json value);

}  // namespace protocol
