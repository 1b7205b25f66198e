#include "config/variables.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>
#include <sstream>

#include "config/env_file.hpp"

namespace config {

bool is_always_inherited(const std::string& name) {
  static const std::vector<std::string> globs{"PATH",
                                              "HOME",
                                              "USER",
                                              "LOGNAME",
                                              "SHELL",
                                              "TERM",
                                              "TMPDIR",
                                              "TZ",
                                              "LANG",
                                              "LANGUAGE",
                                              "LC_*",
                                              "XDG_*",
                                              "DISPLAY",
                                              "WAYLAND_DISPLAY",
                                              "XAUTHORITY",
                                              "DBUS_SESSION_BUS_ADDRESS",
                                              "WSL_*",
                                              "DOCKER_HOST",
                                              "DOCKER_CONTEXT",
                                              "CONTAINER_HOST",
                                              "HTTP_PROXY",
                                              "HTTPS_PROXY",
                                              "ALL_PROXY",
                                              "NO_PROXY",
                                              "http_proxy",
                                              "https_proxy",
                                              "all_proxy",
                                              "no_proxy",
                                              "SSL_CERT_FILE",
                                              "SSL_CERT_DIR",
                                              "NODE_EXTRA_CA_CERTS",
                                              "REQUESTS_CA_BUNDLE",
                                              "CURL_CA_BUNDLE"};
  return std::ranges::any_of(globs, [&](const std::string& glob) { return glob_matches(glob, name); });
}

Variables::Variables(Table& root, os::Path config_folder) : folder_{std::move(config_folder)} {
  std::error_code deleted;
  project_ = std::filesystem::current_path(deleted);
  from_file_ = env_file(root);
  values_.insert(from_file_.begin(), from_file_.end());  // the real environment wins
  env_file_problem_ = take_problem();
}

std::string Variables::expand(const Table& table, const std::string& key, std::string_view text,
                              Secrecy secrecy) {
  std::string result;
  for (auto open = text.find("${"); open != std::string_view::npos; open = text.find("${")) {
    result += text.substr(0, open);
    if (open > 0 && text[open - 1] == '$') {
      result += '{';
      text.remove_prefix(open + 2);
      continue;
    }
    const auto close = text.find('}', open);
    if (close == std::string_view::npos)
      table.fail(key, "has a ${ without its }. Write $${ for the two characters");
    result +=
        value_of(table, key, std::string{text.substr(open + 2, close - open - 2)}, secrecy != Secrecy::open);
    text.remove_prefix(close + 1);
  }
  result += text;
  if (secrecy == Secrecy::whole) keep_secret(result);
  return result;
}

std::string Variables::value_of(const Table& table, const std::string& key, std::string reference,
                                bool secret) {
  if (reference == "project") return project_.string();
  if (reference.starts_with("file:")) {
    try {
      auto content = boost::trim_copy(read_text(sources_.emplace_back(resolve(reference.substr(5)))));
      if (secret) keep_secret(content);
      return content;
    } catch (const Error& error) {
      note_problem(fmt::format("{}: {}", table.path_of(key), error.what()));
      return {};
    }
  }

  if (reference.starts_with("env:")) reference.erase(0, 4);
  const auto split = reference.find(":-");
  const auto name = reference.substr(0, split);
  if (!is_variable_name(name) || reference.find("${") != std::string::npos) {
    table.fail(key,
               "has a ${...} that is none of ${NAME}, ${NAME:-default}, ${file:PATH} and ${project}. "
               "Write $${ for the two characters");
  }
  if (!from_file_.contains(name)) names_used_.insert(name);
  const auto found = values_.find(name);
  if (split != std::string::npos && (found == values_.end() || found->second.empty()))
    return reference.substr(split + 2);
  if (found == values_.end()) {
    note_problem(
        fmt::format("{} needs the variable {}, which is not set. {}", table.path_of(key), name,
                    env_file_problem_.empty() ? "Set it, or put it in the env_file" : env_file_problem_));
    return {};
  }
  if (secret && !is_always_inherited(name)) keep_secret(found->second);
  return found->second;
}

std::optional<std::string> Variables::string(Table& table, const std::string& key, Secrecy secrecy) {
  const auto text = table.string(key);
  return text ? std::optional{expand(table, key, *text, secrecy)} : std::nullopt;
}

std::optional<os::Path> Variables::path(Table& table, const std::string& key) {
  const auto text = string(table, key, Secrecy::open);
  return text ? std::optional{resolve(*text)} : std::nullopt;
}

os::Environment Variables::env_file(Table& table) {
  const auto file = path(table, "env_file");
  try {
    return file ? parse_env_file(read_text(sources_.emplace_back(*file)), file->string()) : os::Environment{};
  } catch (const Error& error) {
    note_problem(fmt::format("{}: {}", table.path_of("env_file"), error.what()));
    return {};
  }
}

std::string Variables::with_home(const std::string& text) {
  return text == "~" || text.starts_with("~/") ? os::home_folder().string() + text.substr(1) : text;
}

os::Path Variables::resolve(const std::string& path) const {
  return (folder_ / with_home(path)).lexically_normal();
}

void Variables::note_problem(std::string problem) {
  if (problem_.empty()) problem_ = std::move(problem);
}

void Variables::refuse_problem(const Table& table) {
  if (has_problem()) throw Error{fmt::format("{}: {}.", table.place(), take_problem())};
}

void Variables::keep_secret(const std::string& value) {
  // Hiding "1" or "true" would garble the log, and so would hiding a folder. A log has one line at a
  // time, and a token often stands without its "Bearer ".
  constexpr std::size_t shortest = 8;
  std::error_code ignored;
  if (value.starts_with('/') && std::filesystem::exists(value, ignored)) return;
  if (value.size() >= shortest) secrets_.push_back(value);
  std::istringstream words{value};
  for (std::string word; words >> word;) {
    if (word.size() >= 2 * shortest || (word.size() >= shortest && value.ends_with(word)))
      secrets_.push_back(word);
  }
}

}  // namespace config
