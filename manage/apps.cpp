#include "manage/apps.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/config.hpp"

namespace manage {
namespace {

os::Path folder_from(const char* variable, const os::Path& otherwise) {
  const auto value = os::variable(variable).value_or("");
  return value.empty() ? otherwise : std::filesystem::absolute(value);
}

std::vector<App> find_apps() {
  using enum Syntax;
  const auto home = os::home_folder();
  const auto xdg = os::config_home();
  const auto codex = folder_from("CODEX_HOME", home / ".codex");
  const auto gemini = folder_from("GEMINI_CLI_HOME", home) / ".gemini";
  // clang-format off
  return {
      {"claude-code", folder_from("CLAUDE_CONFIG_DIR", home / ".claude"),
       {folder_from("CLAUDE_CONFIG_DIR", home) / ".claude.json"}, ".mcp.json", "mcpServers", braces, "url", true},
      {"claude-desktop", xdg / "Claude", {xdg / "Claude/claude_desktop_config.json"},
       "", "mcpServers", none, "", false},
      {"cursor", home / ".cursor", {home / ".cursor/mcp.json"},
       ".cursor/mcp.json", "mcpServers", editor, "url", false},
      {"vscode", xdg / "Code/User", {xdg / "Code/User/mcp.json"},
       ".vscode/mcp.json", "servers", editor, "url", true},
      {"codex", codex, {codex / "config.toml"}, ".codex/config.toml", "mcp_servers", none, "url", false},
      {"gemini", gemini, {gemini / "settings.json"}, ".gemini/settings.json", "mcpServers", shell, "url", true},
      {"windsurf", home / ".codeium", {home / ".codeium/windsurf/mcp_config.json", xdg / "devin/mcp_config.json"},
       "", "mcpServers", editor, "serverUrl", false},
      {"antigravity", home / ".gemini",
       {home / ".gemini/config/mcp_config.json", home / ".gemini/antigravity/mcp_config.json"},
       ".agents/mcp_config.json", "mcpServers", none, "serverUrl", false},
  };
  // clang-format on
}

}  // namespace

os::Path App::user_file() const {
  const auto found = std::ranges::find_if(user_files, [](const os::Path& file) { return exists(file); });
  return found != user_files.end() ? *found : user_files.front();
}

const std::vector<App>& apps() {
  static const auto all = find_apps();
  return all;
}

std::string app_names() {
  std::string names;
  for (const auto& app : apps()) names += (names.empty() ? "" : ", ") + app.name;
  return names;
}

const App& app_named(const std::string& name) {
  const auto found = std::ranges::find(apps(), name, &App::name);
  if (found == apps().end())
    throw config::Error{fmt::format("\"{}\" is no app. The apps are: {}.", name, app_names())};
  return *found;
}

}  // namespace manage
