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

std::vector<Member> children_of(Json container) {
  std::vector<Member> children;
  for_each_child(container.text(), [&](const Member& child) { children.push_back(child); });
  return children;
}

void append_canonical(std::string& out, Json value, const std::string& new_line) {
  if (!value.is_object() && !value.is_array()) {
    const auto text = value.string();
    out += value.is_string() && !text.starts_with('\xFF') ? quote(text) : std::string{value.text()};
    return;
  }
  auto children = children_of(value);
  std::ranges::stable_sort(children, {}, [](const Member& each) { return each.key.string(); });
  const auto deeper = new_line + "  ";
  out += value.text().front();
  for (const auto& child : children) {
    out += (&child == children.data() ? "" : ",") + deeper;
    if (child.key) append_canonical(out, child.key, deeper);
    if (child.key) out += ": ";
    append_canonical(out, child.value, deeper);
  }
  out += (children.empty() ? "" : new_line) + value.text().back();
}

}  // namespace

Json Json::parse(std::string_view text) {
  const OwnedMessage scanned{text};
  const auto root = scanned[Field::root].text();
  return root.empty() ? Json{} : Json{text.substr(root.data() - scanned.text().data(), root.size())};
}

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

std::vector<Member> Json::members() const { return is_object() ? children_of(*this) : std::vector<Member>{}; }

std::vector<Json> Json::elements() const {
  std::vector<Json> elements;
  if (is_array()) for_each_child(text_, [&](const Member& child) { elements.push_back(child.value); });
  return elements;
}

std::size_t Json::size() const {
  std::size_t count = 0;
  if (is_object() || is_array()) for_each_child(text_, [&](const Member& /*child*/) { ++count; });
  return count;
}

Member Json::member(std::string_view key) const {
  Member last;
  if (is_object())
    for_each_child(text_, [&](const Member& child) { last = child.key.is(key) ? child : last; });
  return last;
}

Json Json::operator[](std::string_view key) const { return member(key).value; }

Member find(const std::vector<Member>& members, std::string_view key) {
  const auto found =
      std::find_if(members.rbegin(), members.rend(), [&](const Member& each) { return each.key.is(key); });
  return found == members.rend() ? Member{} : *found;
}

std::size_t line_of_error(std::string_view text) try {
  std::ignore = nlohmann::json::parse(text);
  return 1;
} catch (const nlohmann::json::parse_error& error) {
  return 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
} catch (const nlohmann::json::out_of_range&) {
  return 1;  // it stops at a number too large for it, and does not say where
}

bool same_scalar(Json left, Json right) {
  std::string scratch;
  return left.is_string() ? right.is(left.string(scratch)) : left.text() == right.text();
}

std::string quote(std::string_view text) {
  std::string quoted;
  append_quoted(quoted, text);
  return quoted;
}

void append_quoted(std::string& out, std::string_view text) {
  if (std::ranges::all_of(
          text, [](char byte) { return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\'; })) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

std::string canonical(Json value) {
  std::string text;
  append_canonical(text, value, "\n");
  return text;
}

}  // namespace protocol
