#include "config/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>
#include <set>

#include "protocol/compose.hpp"

namespace config {
namespace {

std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    auto diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const auto replaced = diagonal + (std::tolower(letter) == right[at - 1] ? 0 : 1);
      diagonal = std::exchange(row[at], std::min(replaced, std::min(row[at], row[at - 1]) + 1));
    }
  }
  return row.back();
}

bool has_nul(const toml::node& string) { return string.as_string()->get().find('\0') != std::string::npos; }

// toml++'s own formatter would write 0.1 as 0.10000000000000001.
// What JSON cannot hold becomes `misfit`.
std::string to_json(const toml::node& node, const std::string& misfit = "misfit") {
  std::string items;
  if (const auto* table = node.as_table()) {
    for (const auto& [key, value] : *table)
      protocol::add_item(items, protocol::quote(key.str()) + ':' + to_json(value, misfit));
    return '{' + items + '}';
  }
  if (const auto* array = node.as_array()) {
    for (const auto& element : *array) protocol::add_item(items, to_json(element, misfit));
    return '[' + items + ']';
  }
  if (const auto* text = node.as_string()) return protocol::quote(text->get());
  if (const auto* integer = node.as_integer()) return fmt::to_string(integer->get());
  if (const auto* number = node.as_floating_point())
    return std::isfinite(number->get()) ? fmt::to_string(number->get()) : misfit;
  return node.is_boolean() ? fmt::to_string(node.value_or(false)) : misfit;
}

// toml++ counts lines, and code points within a line, from 1.
std::size_t offset_of(std::string_view text, toml::source_position position) {
  std::size_t at = text.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  for (auto line = position.line; line > 1; --line) at = std::min(text.find('\n', at), text.size() - 1) + 1;
  for (auto column = position.column; column > 1 && at < text.size(); --column) {
    for (++at; at < text.size() && (static_cast<unsigned char>(text[at]) & 0xC0U) == 0x80U;) ++at;
  }
  return at;
}

void add_statements(std::string_view text, const toml::table& table, const std::vector<std::string>& keys,
                    std::vector<Statement>& statements) {
  for (const auto& [key, node] : table) {
    auto deeper = keys;
    deeper.emplace_back(key.str());
    const auto begin = offset_of(text, node.source().begin);
    const auto* inner = node.as_table();
    if (inner == nullptr || inner->is_inline()) {
      statements.push_back({deeper, false, begin, offset_of(text, node.source().end)});
      continue;
    }
    if (text.substr(begin).starts_with('[')) statements.push_back({deeper, true, begin, begin});
    add_statements(text, *inner, deeper, statements);
  }
}

}  // namespace

struct Table::State {
  std::shared_ptr<const toml::table> document;
  const toml::table* table = nullptr;  // null for one that is absent
  std::string file_name;
  std::string path;
  std::set<std::string> asked{};
  std::map<std::string, Table> children{};

  const toml::node* peek(const std::string& key) const {
    return table != nullptr ? table->get(key) : nullptr;
  }
  const toml::node* ask(const std::string& key) {
    asked.insert(key);
    return peek(key);
  }
};

Table Table::parse(std::string_view text, const std::string& file_name) try {
  const auto document = std::make_shared<const toml::table>(toml::parse(text));
  return Table{std::make_shared<State>(State{document, document.get(), file_name, {}})};
} catch (const toml::parse_error& error) {
  const bool is_json = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('{');
  throw Error{fmt::format("{}:{}:{}: not valid TOML: {}", file_name, error.source().begin.line,
                          error.source().begin.column, is_json ? "it looks like JSON" : error.description())};
}

std::optional<std::string> Table::string(const std::string& key) {
  const auto* node = state_->ask(key);
  if (node != nullptr && !node->is_string()) fail(key, "must be a string, in quotes");
  if (node != nullptr && has_nul(*node)) fail(key, "cannot hold a NUL");
  return node != nullptr ? node->value<std::string>() : std::nullopt;
}

std::optional<bool> Table::boolean(const std::string& key) {
  const auto* node = state_->ask(key);
  if (node != nullptr && !node->is_boolean()) fail(key, "must be true or false, without quotes");
  return node != nullptr ? node->value<bool>() : std::nullopt;
}

std::optional<std::size_t> Table::count(const std::string& key, std::size_t least, std::size_t most) {
  const auto* node = state_->ask(key);
  if (node == nullptr) return std::nullopt;
  const auto value = node->value_exact<std::int64_t>().value_or(-1);
  if (std::cmp_less(value, least) || std::cmp_greater(value, most)) {
    fail(key, least == most ? fmt::format("must be {}", least)
                            : fmt::format("must be a whole number from {} to {}", least, most));
  }
  return value;
}

std::optional<double> Table::quantity(const std::string& key, Units units, std::string_view example) {
  const auto* node = state_->ask(key);
  if (node == nullptr) return std::nullopt;
  const std::string_view text = node->value_or("");
  double number = 0;
  std::string_view unit{std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr,
                        text.end()};
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  std::vector<std::string_view> names;
  for (const auto& [name, factor] : units) {
    if (name == unit && number * factor >= 1) return number * factor;
    names.push_back(name);
  }
  fail(key, fmt::format("must be a number above zero and a unit ({}), such as \"{}\"", fmt::join(names, ", "),
                        example));
}

std::optional<Duration> Table::duration(const std::string& key) {
  constexpr double day = 86'400e3;
  const auto value =
      quantity(key, {{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {"d", day}}, "30s");
  if (value > 365 * day) fail(key, "must be at most \"365d\"");
  return value ? std::optional{Duration{static_cast<Duration::rep>(*value)}} : std::nullopt;
}

std::optional<std::size_t> Table::size(const std::string& key, std::size_t most) {
  const auto value = quantity(
      key,
      {{"B", 1}, {"KB", 1e3}, {"KiB", 1 << 10}, {"MB", 1e6}, {"MiB", 1 << 20}, {"GB", 1e9}, {"GiB", 1 << 30}},
      "64MiB");
  if (value > static_cast<double>(most)) fail(key, fmt::format("must be at most \"{}GiB\"", most >> 30U));
  return value ? std::optional{static_cast<std::size_t>(*value)} : std::nullopt;
}

std::optional<std::vector<std::string>> Table::strings(const std::string& key) {
  const auto* node = state_->ask(key);
  if (node == nullptr) return std::nullopt;
  const auto* array = node->as_array();
  if (array == nullptr || !(array->empty() || array->is_homogeneous<std::string>())) {
    fail(key, R"(must be a list of strings, such as ["a", "b"])");
  }
  if (std::any_of(array->begin(), array->end(), has_nul)) fail(key, "cannot hold a NUL");
  std::vector<std::string> values;
  for (const auto& element : *array) values.emplace_back(element.as_string()->get());
  return values;
}

std::optional<std::string> Table::json(const std::string& key) {
  const auto* node = state_->ask(key);
  if (node == nullptr) return std::nullopt;
  auto text = to_json(*node);
  if (!protocol::Json::parse('[' + text + ']')) fail(key, "holds a date, inf or nan, which JSON cannot");
  return text;
}

std::string Table::whole_as_json() const { return to_json(*state_->document, "null"); }

std::vector<Statement> Table::statements(std::string_view parsed_text) const {
  std::vector<Statement> found;
  add_statements(parsed_text, *state_->document, {}, found);
  return found;
}

std::optional<std::size_t> Table::position_in(const std::string& key,
                                              std::initializer_list<std::string_view> names) {
  const auto value = string(key);
  if (!value) return std::nullopt;
  const auto* found = std::ranges::find(names, *value);
  if (found == names.end()) fail(key, fmt::format("must be one of \"{}\"", fmt::join(names, "\", \"")));
  return found - names.begin();
}

Table Table::table(const std::string& key) {
  const auto* node = state_->ask(key);
  if (node != nullptr && !node->is_table())
    fail(key, fmt::format("must be a table, such as [{}]", path_of(key)));
  const State child{state_->document, node != nullptr ? node->as_table() : nullptr, state_->file_name,
                    path_of(key)};
  return state_->children.try_emplace(key, Table{std::make_shared<State>(child)}).first->second;
}

std::vector<Table> Table::tables(const std::string& key) {
  const auto* node = state_->ask(key);
  std::vector<Table> tables;
  if (node == nullptr) return tables;
  const auto* array = node->as_array();
  if (array == nullptr || !(array->empty() || array->is_array_of_tables()))
    fail(key, "must be a list of tables");
  for (const auto& element : *array) {
    const auto path = fmt::format("{}[{}]", path_of(key), tables.size());
    tables.push_back(
        Table{std::make_shared<State>(State{state_->document, element.as_table(), state_->file_name, path})});
  }
  return tables;
}

std::vector<std::string> Table::keys() const {
  std::vector<std::string> keys;
  if (state_->table == nullptr) return keys;
  for (const auto& [key, value] : *state_->table) keys.emplace_back(key.str());
  return keys;
}

bool Table::has(const std::string& key) const { return state_->peek(key) != nullptr; }

bool Table::is_table(const std::string& key) const { return has(key) && state_->peek(key)->is_table(); }

bool Table::is_boolean(const std::string& key) const { return has(key) && state_->peek(key)->is_boolean(); }

void Table::refuse_unknown_keys() const {
  for (const auto& key : keys()) {
    if (state_->asked.contains(key)) continue;
    if (state_->asked.empty()) fail(key, "is not a known key");
    const auto distance = [&](const std::string& known) { return edit_distance(key, known); };
    const auto nearest = std::ranges::min(state_->asked, {}, distance);
    const bool is_close = distance(nearest) <= std::max<std::size_t>(2, key.size() / 2);
    fail(key, fmt::format("is not a known key. {}",
                          is_close ? fmt::format("Did you mean \"{}\"?", nearest)
                                   : fmt::format("The keys here are: {}.", fmt::join(state_->asked, ", "))));
  }
  for (const auto& [key, child] : state_->children) child.refuse_unknown_keys();
}

const std::string& Table::path() const { return state_->path; }

std::string Table::path_of(const std::string& key) const {
  return state_->path.empty() || key.empty() ? state_->path + key : state_->path + '.' + key;
}

std::string Table::place(const std::string& key) const {
  const toml::node* node = has(key) ? state_->peek(key) : state_->table;
  return node != nullptr ? fmt::format("{}:{}", state_->file_name, node->source().begin.line)
                         : state_->file_name;
}

void Table::fail(const std::string& key, std::string_view complaint) const {
  const bool is_ended = complaint.ends_with('.') || complaint.ends_with('?');
  throw Error{fmt::format("{}: {} {}{}", place(key), path_of(key), complaint, is_ended ? "" : ".")};
}

std::string read_text(const os::Path& file) try {
  auto text = os::read_file(file);
  if (text.find('\0') != std::string::npos) {
    throw Error{fmt::format("{} has NUL bytes, as UTF-16 does. Save it as UTF-8", file.string())};
  }
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
} catch (const std::system_error& error) {
  throw Error{error.what()};
}

}  // namespace config
