#include "manage/values.hpp"

#include "protocol/compose.hpp"

namespace manage {

Object::Object(Json object) {
  for (const auto& [key, value] : object.members()) set(key.string(), value.text());
}

Object& Object::set(const std::string& key, std::string_view json) {
  const auto found = std::ranges::find(members_, key, &decltype(members_)::value_type::first);
  if (found == members_.end()) {
    if (!json.empty()) members_.emplace_back(key, json);
  } else if (json.empty()) {
    members_.erase(found);
  } else {
    found->second = json;
  }
  return *this;
}

Json Object::operator[](std::string_view key) const {
  const auto found = std::ranges::find(members_, key, &decltype(members_)::value_type::first);
  return found != members_.end() ? Json{found->second} : Json{};
}

std::string Object::text() const {
  std::string items;
  for (const auto& [key, value] : members_) protocol::add_item(items, quote(key) + ':' + value);
  return '{' + items + '}';
}

std::string text_of(Json scalar) {
  return scalar.is_string() || scalar.is_null() ? scalar.string() : std::string{scalar.text()};
}

Strings strings_of(Json array) {
  if (array.is_string()) return {array.string()};
  Strings strings;
  for (const auto element : array.elements()) strings.push_back(text_of(element));
  return strings;
}

std::string array_of(const Strings& strings) {
  std::string items;
  for (const auto& string : strings) protocol::add_item(items, quote(string));
  return '[' + items + ']';
}

Json value_at(Json root, const Keys& keys) {
  for (const auto& key : keys) {
    const auto elements = root.elements();
    const auto position = Json{key}.integer().value_or(-1);
    root = position >= 0 && position < std::ssize(elements) ? elements[position] : root[key];
  }
  return root;
}

bool same(Json left, Json right) {
  return left.text() == right.text() || protocol::canonical(left) == protocol::canonical(right);
}

std::string replaced(std::string text, std::string_view part, std::string_view with) {
  for (auto at = text.find(part); at != std::string::npos; at = text.find(part, at + with.size()))
    text.replace(at, part.size(), with);
  return text;
}

std::string underscored(std::string text, std::string_view kept) {
  for (char& letter : text) {
    if (std::isalnum(static_cast<unsigned char>(letter)) == 0 && kept.find(letter) == std::string_view::npos)
      letter = '_';
  }
  return text;
}

std::string variable_name(std::string_view words) {
  std::string name;
  for (const unsigned char letter : underscored(std::string{words}, "")) {
    if (letter != '_' || !name.ends_with('_')) name += static_cast<char>(std::toupper(letter));
  }
  return name;
}

}  // namespace manage
