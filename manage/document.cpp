#include "manage/document.hpp"

#include <fmt/ranges.h>

#include "config/table.hpp"

namespace manage {
namespace {

constexpr auto npos = std::string::npos;
constexpr std::string_view spaces = " \t\r\n";

// Calls `visit` at each place outside a string. It may change the text from there on.
template <class Visit>
void outside_strings(std::string& text, Visit visit) {
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (!in_string) visit(at);
    if (text[at] == '"') in_string = !in_string;
    if (in_string && text[at] == '\\') ++at;
  }
}

std::string without_comments(std::string text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.replace(0, 3, 3, ' ');
  outside_strings(text, [&](std::size_t at) {
    auto end = at;
    if (text.compare(at, 2, "//") == 0) end = std::min(text.find_first_of("\r\n", at), text.size());
    if (text.compare(at, 2, "/*") == 0 && text.find("*/", at + 2) != npos) end = text.find("*/", at + 2) + 2;
    for (; at < end; ++at) text[at] = text[at] == '\n' ? '\n' : ' ';
  });
  return text;
}

std::string without_trailing_commas(std::string text) {
  outside_strings(text, [&](std::size_t at) {
    const auto next = text[at] == ',' ? text.find_first_not_of(spaces, at + 1) : npos;
    if (next != npos && (text[next] == '}' || text[next] == ']')) text[at] = ' ';
  });
  return text;
}

std::string indent_at(const std::string& text, std::size_t at) {
  const auto start = text.rfind('\n', at) + 1;
  return text.substr(start, text.find_first_not_of(" \t", start) - start);
}

// Objects get a line for each member, unless `new_line` is empty.
std::string laid_out(Json value, const std::string& new_line, const std::string& step) {
  Strings items;
  const auto deeper = new_line.empty() ? "" : new_line + step;
  for (const auto element : value.elements()) items.push_back(laid_out(element, new_line, step));
  for (const auto& [key, inner] : value.members())
    items.push_back(fmt::format("{}{}: {}", deeper, key.text(), laid_out(inner, deeper, step)));
  if (items.empty()) return std::string{value.text()};
  if (value.is_array()) return fmt::format("[{}]", fmt::join(items, ", "));
  return fmt::format("{{{}{}}}", fmt::join(items, new_line.empty() ? ", " : ","), new_line);
}

// All that an edit at `keys` must leave as it is. An empty table says nothing.
std::string all_but(Json value, const Keys& keys) {
  if (keys.empty() || value.is_array()) return {};
  const auto rest = all_but(value[keys.front()], {keys.begin() + 1, keys.end()});
  return Object{value}.set(keys.front(), rest).text_if_any();
}

}  // namespace

Document::Document(os::Path file, std::string text) : file_{std::move(file)} { read(std::move(text)); }

Json Document::root() const {
  const auto start = plain_.find('{');
  return Json{start == npos ? "{}" : std::string_view{plain_}.substr(start, plain_.rfind('}') + 1 - start)};
}

void Document::read(std::string text) {
  text_ = std::move(text);
  if (text_.find('\0') != npos)
    throw config::Error{file_.string() + " has NUL bytes, as UTF-16 does. Save it as UTF-8."};
  if (is_toml()) {
    plain_ = config::Table::parse(text_, file_.string()).whole_as_json();
    return;
  }
  uncommented_ = without_comments(text_);
  plain_ = without_trailing_commas(uncommented_);
  if (plain_.find_first_not_of(spaces) != npos && !Json::parse(plain_).is_object()) {
    throw config::Error{fmt::format("{}:{}: not a valid JSON object in UTF-8. Put that right first.",
                                    file_.string(), protocol::line_of_error(plain_))};
  }
}

void Document::set(const Keys& keys, const std::string& json) {
  if (!same(at(keys), Json{json})) edit(keys, json);
}

void Document::remove(const Keys& keys) {
  // An object may have a key twice.
  const bool is_element = at({keys.begin(), keys.end() - 1}).is_array();
  for (bool again = true; again && at(keys); again = !is_element) edit(keys, {});
}

void Document::append(const Keys& array, const std::string& json) {
  if (at(array).is_array()) {
    edit(array / std::to_string(at(array).elements().size()), json);
  } else {
    edit(array, '[' + json + ']');
  }
}

void Document::edit(const Keys& keys, const std::string& json) {
  if (!is_toml() && plain_.find('{') == npos) read(text_ + (text_.empty() ? "{}\n" : "\n{}\n"));
  auto text = is_toml()      ? edit_toml(*this, keys, json)
              : json.empty() ? json_without(keys)
                             : json_with(keys, json);
  try {
    Document edited{file_, std::move(text)};
    if ((json.empty() || same(edited.at(keys), Json{json})) && edited.text_ != text_ &&
        same(Json{all_but(root(), keys)}, Json{all_but(edited.root(), keys)})) {
      *this = std::move(edited);
      return;
    }
  } catch (const config::Error&) {  // NOLINT(bugprone-empty-catch): the user never saw the text that it names
  }
  throw config::Error{fmt::format("{}: {} cannot be changed as the file is laid out. Nothing was written.",
                                  file_.string(), fmt::join(keys, "."))};
}

std::string Document::json_with(const Keys& keys, std::string json) const {
  auto way = keys;
  std::string key;
  for (; !at(way) || (at(way).is_null() && !key.empty()); way.pop_back()) {
    if (!key.empty()) json = Object{}.set(key, json).text();
    if (at(way)) {
      key.clear();
      break;
    }
    key = way.back();
  }
  const auto target = at(way);
  const auto open = offset(target.text().begin());
  const auto close = offset(target.text().end()) - 1;
  const std::string line_end = mentions(text_, "\r\n") ? "\r\n" : "\n";
  auto step = indent_at(text_, plain_.find_first_not_of(spaces, plain_.find('{') + 1));
  if (step.empty()) step = "  ";
  const auto outer = line_end + indent_at(text_, open);
  auto text = text_;
  if (key.empty()) return text.replace(open, close + 1 - open, laid_out(Json{json}, outer, step));

  const auto last = plain_.find_last_not_of(spaces, close - 1);
  const bool is_empty = last == open;
  const bool on_one_line = !is_empty && !mentions(target.text(), "\n");
  const auto first = plain_.find_first_not_of(spaces, open + 1);
  const auto inner = on_one_line ? "" : is_empty ? outer + step : line_end + indent_at(text_, first);
  const bool trails = uncommented_[uncommented_.find_last_not_of(spaces, close - 1)] == ',';
  const auto item =
      fmt::format("{}{}{}{}{}", on_one_line ? " " : inner, target.is_object() ? quote(key) + ": " : "",
                  laid_out(Json{json}, inner, step), trails ? "," : "",
                  is_empty && !mentions(target.text(), "\n") ? outer : "");
  // After any comment on the last one.
  text.insert(text_.find_last_not_of(spaces, close - 1) + 1, item);
  return is_empty || trails ? text : text.insert(last + 1, ",");
}

std::string Document::json_without(const Keys& keys) const {
  const auto container = at({keys.begin(), keys.end() - 1});
  const auto item = container.is_object() ? container.member(keys.back()).text() : at(keys).text();
  auto begin = offset(item.begin());
  const auto end = offset(item.end());
  const auto next = uncommented_.find_first_not_of(spaces, end);
  const auto previous = uncommented_.find_last_not_of(spaces, begin - 1);
  // Its line goes with it, unless that would join what follows to a comment.
  const auto gap = text_.find_last_not_of(spaces, begin - 1);
  const auto rest = text_.find_first_not_of(", \t", end);
  if (gap == previous || text_[rest] == '\n' || text_[rest] == '\r') begin = gap + 1;

  auto text = text_;
  if (uncommented_[next] == ',') return text.erase(next, 1).erase(begin, end - begin);
  text.erase(begin, end - begin);
  return uncommented_[previous] == ',' ? text.erase(previous, 1) : text;
}

}  // namespace manage
