#include "manage/servers.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "config/env_file.hpp"
#include "config/variables.hpp"

namespace manage {

Servers::Servers(const Document& config) : config_{config} {
  const auto named = config.at({"env_file"});
  env_file = resolve(named ? named.string() : "secrets.env");
  if (exists(env_file)) secrets = config::parse_env_file(config::read_text(env_file), env_file.string());
}

os::Path Servers::resolve(const std::string& path) const {
  auto root = config::Table::parse({}, config_.file().string());
  config::Variables variables{root, config_.file().parent_path()};
  return variables.resolve(variables.expand(root, "path", path, config::Variables::Secrecy::open));
}

std::string Servers::identity(const Object& settings) const {
  Object telling;
  for (const auto* key :
       {"command", "args", "env", "env_file", "inherit_env", "cwd", "url", "headers", "oauth"}) {
    if (!has({"[]", "{}", R"("${project}")"}, settings[key].text())) telling.set(key, settings[key].text());
  }
  auto text = protocol::canonical(Json{telling.text()});
  for (const auto& [name, value] : secrets) {
    const auto quoted = quote(replaced(value, "${", "$${"));
    const auto inner = quoted.substr(1, quoted.size() - 2);
    text = replaced(text, fmt::format("${{{}}}", name), inner);
    RE2::GlobalReplace(&text, R"(\$\{\w+:-()" + RE2::QuoteMeta(inner) + R"()\})", R"(\1)");
  }
  return text;
}

Strings Servers::identical_to(const Entry& entry) const {
  Strings names;
  const auto wanted = identity(entry.settings);
  for (const auto& [name, table] : config_.at({"servers"}).members()) {
    if (identity(Object{table}) == wanted) names.push_back(name.string());
  }
  const auto stem = fit_name(entry.name);
  std::ranges::sort(names, {}, [&](const std::string& name) {
    return std::tuple{!covers(name, entry), name != stem, stem_of(name) != stem, name};
  });
  return names;
}

std::vector<os::Path> Servers::projects(const std::string& server) const {
  std::vector<os::Path> folders;
  for (const auto& project : strings_of(config_.at({"servers", server, "projects"})))
    folders.push_back(resolve(project));
  return folders;
}

bool Servers::covers(const std::string& server, const Entry& entry) const {
  std::error_code ignored;
  const auto folder = std::filesystem::weakly_canonical(entry.project, ignored);
  return !config_.at({"servers", server, "projects"}) ||
         (!entry.project.empty() && std::ranges::any_of(projects(server), [&](const os::Path& project) {
           return os::is_inside(folder, project);
         }));
}

std::string fit_name(const std::string& name) {
  if (config::is_fit_name(name)) return name;
  auto fit = name;
  RE2::GlobalReplace(&fit, "[^A-Za-z0-9]+", "-");
  RE2::GlobalReplace(&fit, "^-|-$", "");
  return config::is_fit_name(fit) ? fit : "server";
}

std::string variant_name(const std::string& stem, const App& app, int number) {
  return stem + '-' + app.name + (number > 1 ? '-' + std::to_string(number) : "");
}

std::string stem_of(const std::string& server) {
  static const RE2 variant{"(.+)-(?:" + replaced(app_names(), ", ", "|") + R"()(?:-\d+)?)"};
  std::string stem;
  return RE2::FullMatch(server, variant, &stem) ? stem : server;
}

}  // namespace manage
