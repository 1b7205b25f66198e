#include "config/env_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "config/config.hpp"

namespace config {
namespace {

constexpr auto npos = std::string_view::npos;

std::string trimmed(std::string_view text) { return boost::trim_copy(std::string{text}); }

std::string_view take_line(std::string_view& rest) {
  const auto line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  return line;
}

bool is_blank_or_comment(std::string_view text) {
  return trimmed(text).empty() || trimmed(text).starts_with('#');
}

// A quoted value may span lines, as a PEM key does. Nothing if the quote is not closed.
std::optional<std::string> take_quoted(std::string_view& rest) {
  const char quote = rest.front();
  std::string value;
  for (std::size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == quote) {
      rest.remove_prefix(at + 1);
      return value;
    }
    const bool escape = quote == '"' && rest[at] == '\\' && at + 1 < rest.size() &&
                        std::string_view{"n\"\\$"}.find(rest[at + 1]) != npos;
    at += escape ? 1 : 0;
    value += escape && rest[at] == 'n' ? '\n' : rest[at];
  }
  return std::nullopt;
}

}  // namespace

bool is_variable_name(std::string_view name) {
  const auto is_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  return !name.empty() && std::ranges::all_of(name, is_word);
}

os::Environment parse_env_file(std::string_view text, const std::string& file_name) {
  auto whole = boost::replace_all_copy(std::string{text}, "\r\n", "\n");
  std::ranges::replace(whole, '\r', '\n');
  os::Environment variables;
  for (std::string_view rest = whole; !rest.empty();) {
    const auto from_line = rest;
    const auto error = [&](std::string_view complaint) {
      const auto number =
          std::ranges::count(std::string_view{whole}.substr(0, whole.size() - from_line.size()), '\n') + 1;
      return Error{fmt::format("{}:{}: {}", file_name, number, complaint)};
    };
    const auto line = take_line(rest);
    if (is_blank_or_comment(line)) continue;

    const auto equals = line.find('=');
    auto name = trimmed(line.substr(0, equals));
    if (name.starts_with("export ")) name = trimmed(name.substr(name.find(' ')));
    if (equals == npos || !is_variable_name(name)) throw error("this line is not NAME=value");

    const auto start = line.find_first_not_of(" \t", equals + 1);
    if (start == npos || (line[start] != '"' && line[start] != '\'')) {
      variables[name] = trimmed(
          line.substr(0, std::min(line.find(" #", equals), line.find("\t#", equals))).substr(equals + 1));
      continue;
    }
    rest = from_line.substr(start);
    const auto value = take_quoted(rest);
    if (!value || !is_blank_or_comment(take_line(rest))) {
      throw error(fmt::format("the value of {} does not end with its closing quote", name));
    }
    variables[name] = *value;
  }
  return variables;
}

}  // namespace config
