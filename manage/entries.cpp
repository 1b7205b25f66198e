#include "manage/entries.hpp"

#include <fmt/format.h>

namespace manage {
namespace {

namespace fs = std::filesystem;

void apply_claude_switches(Entry& entry, Draft& draft) {
  if (entry.project.empty()) return;
  const auto known = draft.open(entry.app->user_file()).at({"projects", entry.project.string()});
  if (has(strings_of(known["disabledMcpServers"]), entry.name)) entry.enabled = false;
  if (entry.keys.front() == "projects") return;

  bool is_approved = false;
  for (const auto settings : {known, draft.open(entry.app->folder / "settings.json").at(),
                              draft.open(entry.project / ".claude/settings.json").at(),
                              draft.open(entry.project / ".claude/settings.local.json").at()}) {
    if (has(strings_of(settings["disabledMcpjsonServers"]), entry.name)) entry.enabled = false;
    is_approved = is_approved || settings["enableAllProjectMcpServers"].is_true() ||
                  has(strings_of(settings["enabledMcpjsonServers"]), entry.name);
  }
  if (is_approved || !entry.enabled) return;
  // A checkout's .mcp.json is a stranger's word until the user says otherwise.
  if (entry.project == fs::current_path()) {
    entry.notes.emplace_back(
        "you have not approved it in Claude Code, and the gateway will not ask: read it first");
  } else {
    entry.obstacle = "you have not approved it in Claude Code. To take it anyway, run import in that folder";
  }
}

void apply_gemini_switches(Entry& entry, Draft& draft) {
  for (const auto& file : {entry.app->user_file(), entry.file}) {
    const auto lists = draft.open(file).at({"mcp"});
    const auto allowed = strings_of(lists["allowed"]);
    if (has(strings_of(lists["excluded"]), entry.name) || (!allowed.empty() && !has(allowed, entry.name)))
      entry.enabled = false;
  }
  auto id = entry.name;
  std::ranges::transform(id, id.begin(), [](unsigned char letter) { return std::tolower(letter); });
  if (draft.open(entry.app->folder / "mcp-server-enablement.json").at({id, "enabled"}).is_false())
    entry.enabled = false;
}

}  // namespace

std::string Entry::title() const {
  return fmt::format("{}: \"{}\"{}", app->name, name, project.empty() ? "" : " of " + project.string());
}

std::vector<Entry> entries_in(const App& app, const Document& document, const os::Path& project) {
  std::vector<Entry> entries;
  const auto add = [&](const Keys& keys, Json servers, const os::Path& folder) {
    const auto members = servers.members();
    for (const auto& [key, value] : members) {
      if (protocol::find(members, key.string()).value.text().data() != value.text().data()) continue;
      translate(entries.emplace_back(Entry{&app, key.string(), document.file(), keys / key.string(), folder,
                                           std::string{value.text()}}));
    }
  };
  add({app.servers_key}, document.at({app.servers_key}), project);
  for (const auto& [folder, settings] : document.at({"projects"}).members())
    add({"projects", folder.string(), app.servers_key}, settings[app.servers_key], folder.string());
  return entries;
}

void apply_switches(Entry& entry, Draft& draft) {
  if (entry.app->name == "claude-code") apply_claude_switches(entry, draft);
  if (entry.app->name == "gemini") apply_gemini_switches(entry, draft);
}

std::set<os::Path> projects_of(const App& app, Draft& draft) {
  std::set<os::Path> projects{fs::current_path()};
  for (const auto& [folder, settings] : draft.open(app.user_file()).at({"projects"}).members()) {
    std::error_code gone;
    if (fs::is_directory(folder.string(), gone) && !settings["trust_level"].is("untrusted"))
      projects.emplace(folder.string());
  }
  return projects;
}

std::vector<Entry> entries_of(const App& app, Draft& draft, const std::set<os::Path>& projects) {
  std::vector<Entry> entries;
  std::set<const Document*> seen;  // the home folder may pass for a project
  const auto add = [&](const os::Path& file, const os::Path& project) {
    const auto& document = draft.open(file);
    if (seen.insert(&document).second)
      std::ranges::move(entries_in(app, document, project), std::back_inserter(entries));
  };
  for (const auto& file : app.user_files) add(file, {});
  for (const auto& project : projects) {
    if (!app.project_file.empty()) add(project / app.project_file, project);
  }
  for (auto& entry : entries) apply_switches(entry, draft);
  return entries;
}

}  // namespace manage
