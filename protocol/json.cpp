#include "protocol/json.hpp"

#include <charconv>
#include <nlohmann/json.hpp>

#include "protocol/walk.hpp"

namespace protocol {
namespace {

template <class Number>
std::optional<Number> parse_whole(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return value;
}

}  // namespace

std::string_view Json::string(std::string& scratch) const {
  if (!is_string()) return {};
  const auto inner = text_.substr(1, text_.size() - 2);
  if (inner.find('\\') == std::string_view::npos) return inner;

  const auto parsed = nlohmann::json::parse(text_, nullptr, false);
  // A lone surrogate has no UTF-8. The marker is none either, so the result equals no real string.
  scratch = parsed.is_string() ? parsed.get<std::string>() : "\xFF" + std::string{inner};
  return scratch;
}

std::string Json::string() const {
  std::string scratch;
  return std::string{string(scratch)};
}

bool Json::is(std::string_view value) const {
  std::string scratch;
  return is_string() && string(scratch) == value;
}

std::optional<std::int64_t> Json::integer() const { return parse_whole<std::int64_t>(text_); }

std::optional<double> Json::number() const { return is_number() ? parse_whole<double>(text_) : std::nullopt; }

std::vector<Member> Json::members() const { return is_object() ? children_of(text_) : std::vector<Member>{}; }

std::vector<Json> Json::elements() const {
  std::vector<Json> elements;
  if (!is_array()) return elements;
  for (const auto& child : children_of(text_)) elements.push_back(child.value);
  return elements;
}

Member Json::member(std::string_view key) const { return find(members(), key); }

Json Json::operator[](std::string_view key) const { return member(key).value; }

Member find(const std::vector<Member>& members, std::string_view key) {
  const auto found =
      std::find_if(members.rbegin(), members.rend(), [&](const Member& each) { return each.key.is(key); });
  return found == members.rend() ? Member{} : *found;
}

bool same_scalar(Json left, Json right) {
  std::string scratch;
  return left.is_string() ? right.is(left.string(scratch)) : left.text() == right.text();
}

std::string quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace protocol
