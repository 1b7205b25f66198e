#include "manage/rulebook.hpp"

#include <map>

#include "config/filter.hpp"
#include "os/self.hpp"

namespace manage {
namespace {

using Text = const std::string&;

std::string claude_name(Text server, Text tool) { return underscored("mcp__" + server + "__" + tool, "-"); }
std::string codex_name(Text server, Text tool) { return underscored(claude_name(server, tool), ""); }
std::string cursor_name(Text server, Text tool) { return "Mcp(" + server + ':' + tool + ')'; }

std::string gemini_name(Text server, Text tool) {
  constexpr std::size_t longest = 63;
  constexpr std::size_t kept = 30;
  const auto name = underscored((server.starts_with("mcp_") ? "" : "mcp_") + server + '_' + tool, "-.:");
  return name.size() > longest ? name.substr(0, kept) + "..." + name.substr(name.size() - kept) : name;
}

bool claude_matches(Text rule, Text server, Text tool) {
  return rule + "__" == claude_name(server, "") || config::glob_matches(rule, claude_name(server, tool));
}

bool cursor_matches(Text rule, Text server, Text tool) {
  return config::glob_matches(rule, cursor_name(server, tool));
}

bool gemini_matches(Text rule, Text server, Text tool) {
  return has({"*", "mcp_*", gemini_name(server, "") + '*', gemini_name(server, tool), tool}, rule) ||
         rule == "mcp_*_" + tool;
}

std::map<std::string, Rulebook> make_rulebooks() {
  const std::vector<Rulebook::List> permissions{
      {{"permissions", "allow"}, false}, {{"permissions", "ask"}, true}, {{"permissions", "deny"}, true}};
  const std::vector<Rulebook::List> tools{{{"tools", "allowed"}, false},
                                          {{"tools", "core"}, false},
                                          {{"tools", "confirmationRequired"}, true},
                                          {{"tools", "exclude"}, true}};
  // clang-format off
  return {
      {"claude-code", {claude_name, claude_matches, true, permissions, ".claude",
                       {"settings.json", "settings.local.json"},
                       {"/etc/claude-code/managed-settings.json", "/etc/claude-code/managed-settings.d",
                        app_named("claude-code").folder / "remote-settings.json"}}},
      {"cursor", {cursor_name, cursor_matches, false, permissions, ".cursor", {"cli-config.json", "cli.json"}, {}}},
      {"gemini", {gemini_name, gemini_matches, false, tools, ".gemini", {"settings.json"},
                  {os::variable("GEMINI_CLI_SYSTEM_SETTINGS_PATH").value_or("/etc/gemini-cli/settings.json"),
                   "/etc/gemini-cli/system-defaults.json"}}},
      // Codex keeps a hash of each hook that the user trusts, so an edit could switch one off.
      {"codex", {codex_name, claude_matches, false, {}, ".codex", {"hooks.json", "config.toml"},
                 {"/etc/codex/requirements.toml", "/etc/codex/config.toml"}, false}},
  };
  // clang-format on
}

}  // namespace

const Rulebook* rulebook_of(const App& app) {
  static const auto books = make_rulebooks();
  return books.contains(app.name) ? &books.at(app.name) : nullptr;
}

}  // namespace manage
