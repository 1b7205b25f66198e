// Edits TOML by whole statements, so that comments and all other lines stay as they are.
#include <fmt/ranges.h>

#include "config/table.hpp"
#include "manage/document.hpp"
#include "protocol/names.hpp"

namespace manage {
namespace {

// JSON's escapes are TOML's too.
std::string toml_key(const std::string& key) {
  return !key.empty() && protocol::is_plain_name(key) ? key : quote(key);
}

std::string toml_value(Json value) {
  Strings items;
  for (const auto element : value.elements()) items.push_back(toml_value(element));
  for (const auto& [key, inner] : value.members())
    items.push_back(toml_key(key.string()) + " = " + toml_value(inner));
  if (value.is_string()) return replaced(quote(value.string()), "\x7F", "\\u007F");
  if (items.empty()) return std::string{value.text()};
  const auto list = fmt::to_string(fmt::join(items, ", "));
  return value.is_array() ? '[' + list + ']' : "{ " + list + " }";
}

std::string toml_table(const std::string& header, Json object) {
  std::string own;
  std::string inner_tables;
  for (const auto& [key, value] : object.members()) {
    const auto members = value.members();
    if (!members.empty() && members.front().value.is_object()) {
      inner_tables += toml_table(header + '.' + toml_key(key.string()), value);
    } else {
      own += fmt::format("{} = {}\n", toml_key(key.string()), toml_value(value));
    }
  }
  return fmt::format("\n[{}]\n{}{}", header, own, inner_tables);
}

bool starts_with(const Keys& keys, const Keys& start) {
  return std::ranges::mismatch(keys, start).in2 == start.end();
}

// The value with one part of it set or removed.
std::string changed(Json value, const Keys& keys, const std::string& json) {
  Document holder{"value.json", Object{}.set("value", value.text()).text()};
  auto way = keys;
  way.insert(way.begin(), "value");
  json.empty() ? holder.remove(way) : holder.set(way, json);
  return std::string{holder.at({"value"}).text()};
}

std::string without(std::string text, const std::vector<config::Statement>& statements, const Keys& keys) {
  std::map<std::size_t, std::size_t, std::greater<>> lines;
  for (const auto& statement : statements) {
    if (!starts_with(statement.keys, keys)) continue;
    auto begin = text.rfind('\n', statement.begin) + 1;
    if (begin == 0 && text.starts_with("\xEF\xBB\xBF")) begin = 3;
    const auto before = std::string_view{text}.substr(0, begin);
    if (statement.is_header) begin -= before.ends_with("\n\n") ? 1 : before.ends_with("\n\r\n") ? 2 : 0;
    const auto last = std::max(statement.begin + 1, statement.end) - 1;
    lines[begin] = std::min(text.find('\n', last), text.size() - 1) + 1;
  }
  for (const auto& [begin, end] : lines) text.erase(begin, end - begin);
  return text;
}

}  // namespace

std::string edit_toml(const Document& document, const Keys& keys, const std::string& json) {
  auto text = document.text();
  const auto statements = config::Table::parse(text, document.file().string()).statements(text);
  for (const auto& statement : statements) {
    if (statement.is_header || !starts_with(keys, statement.keys) || (keys == statement.keys && json.empty()))
      continue;
    const auto value =
        changed(document.at(statement.keys), {keys.begin() + std::ssize(statement.keys), keys.end()}, json);
    return text.replace(statement.begin, statement.end - statement.begin, toml_value(Json{value}));
  }

  text = without(text, statements, keys);
  if (json.empty()) return text;
  if (Json{json}.is_object()) {
    Strings header(keys.size());
    std::ranges::transform(keys, header.begin(), toml_key);
    const auto tables = toml_table(fmt::to_string(fmt::join(header, ".")), Json{json});
    return config::with_tables(text, tables.substr(1), document.file());
  }
  if (const Keys table{keys.begin(), keys.end() - 1}; !table.empty())
    return edit_toml(document, table, Object{document.at(table)}.set(keys.back(), json).text());
  // A key of the root must come before every header.
  const auto* line_end = mentions(text, "\r\n") ? "\r\n" : "\n";
  return text.insert(
      text.starts_with("\xEF\xBB\xBF") ? 3 : 0,
      fmt::format("{0} = {1}{2}{2}", toml_key(keys.front()), toml_value(Json{json}), line_end));
}

}  // namespace manage
