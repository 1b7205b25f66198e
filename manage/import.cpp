#include "manage/import.hpp"

#include <fmt/ranges.h>

#include "config/server.hpp"
#include "manage/record.hpp"
#include "manage/secrets.hpp"
#include "manage/servers.hpp"
#include "manage/terminal.hpp"

namespace manage {
namespace {

namespace fs = std::filesystem;

// A file that is not in its usual place is told by its folder's name, or by words that only one app uses.
const App& guess_app(const Document& document) {
  const auto& file = document.file();
  if (file.extension() == ".toml") return app_named("codex");
  if (file.filename() == "claude_desktop_config.json") return app_named("claude-desktop");
  if (document.at({"servers"})) return app_named("vscode");
  for (const auto& app : apps()) {
    if (app.servers_key == "mcpServers" && mentions(file.parent_path().filename().string(), app.name))
      return app;
  }
  for (const auto& [word, app] : {std::pair{"\"serverUrl\"", "windsurf"},
                                  {"\"httpUrl\"", "gemini"},
                                  {"\"includeTools\"", "gemini"},
                                  {"${env:", "cursor"},
                                  {"${workspace", "cursor"},
                                  {"${userHome}", "cursor"}}) {
    if (mentions(document.text(), word)) return app_named(app);
  }
  return app_named(file.filename() == "settings.json" ? "gemini" : "claude-code");
}

std::vector<Entry> entries_in_file(const os::Path& file, Draft& draft) {
  if (!fs::is_regular_file(file)) throw config::Error{fmt::format("There is no file {}.", file.string())};
  const auto& document = draft.open(file);
  for (const auto& app : apps()) {
    if (std::ranges::count(app.user_files, file) > 0) return entries_in(app, document, {});
    if (const auto end = '/' + app.project_file.string(); file.string().ends_with(end))
      return entries_in(app, document, file.string().substr(0, file.string().size() - end.size()));
  }
  const auto& app = guess_app(document);
  auto entries = entries_in(app, document, {});
  if (entries.empty())
    throw config::Error{fmt::format("{} has no servers under \"{}\".", file.string(), app.servers_key)};
  return entries;
}

// What the config's own reader has against a server, so that one bad entry does not stop the others.
std::string objection_to(const Entry& entry) try {
  Document alone{"server.toml", {}};
  const auto name = fit_name(entry.name);
  alone.set({name}, entry.settings.text());
  auto root = config::Table::parse(alone.text(), "");
  auto no_keys = config::Table::parse({}, "");
  config::Variables variables{no_keys, {}};
  config::read_server(root, name, false, variables);
  return {};
} catch (const config::Error& error) {
  const std::string text = error.what();
  return text.substr(text.find(' ') + 1,
                     text.size() - text.find(' ') - 2);  // without its place and full stop
}

class Importer {
 public:
  Importer(Draft& draft, const os::Path& file, const std::vector<Entry>& entries)
      : draft_{draft}, config_{draft.open(file)}, servers_{config_} {
    if (exists(file)) listen_ = config::load(file).http.listen;
    for (const auto& entry : entries) words_in_use_ += entry.settings.text();
  }

  void add(const Entry& entry) {
    const auto url = rpc::Url::parse(entry.settings["url"].string());
    if (entry.is_gateway || (url && url->address.is_loopback() && url->address.port == listen_.port)) {
      print_styled(Style::plain, entry.title() + " is the gateway itself.");
      return;
    }
    if (const auto why = entry.obstacle.empty() ? objection_to(entry) : entry.obstacle; !why.empty()) {
      if (!entry.is_replaced)
        print_styled(Style::warning, fmt::format("{} is left out: {}.", entry.title(), why));
      return;
    }
    auto notes = entry.notes;
    auto server = find_twin(entry);
    const bool is_new = server.empty();
    if (entry.is_replaced) {
      if (!is_new) uses_[entry.app].try_emplace(server, &entry);
      return;
    }
    if (is_new) server = add_server(entry);
    if (entry.enabled && !servers_.covers(server, entry))
      config_.append({"servers", server, "projects"}, quote(entry.project.string()));
    if (servers_.covers(server, entry) && uses_[entry.app].try_emplace(server, &entry).second)
      add_filter(entry, server, notes);
    for (const auto* key : {"timeout", "start_timeout"}) {
      if (entry.settings[key] && !same(entry.settings[key], config_.at({"servers", server, key})))
        notes.push_back(fmt::format("its {} of {} is not carried over to servers.{}", key,
                                    entry.settings[key].string(), server));
    }
    const bool is_off = config_.at({"servers", server, "enabled"}).is_false();
    print_styled(is_new ? Style::good : Style::plain,
                 fmt::format("{} {} servers.{}{}.", entry.title(), is_new ? "becomes" : "is the same as",
                             server, is_off ? ", which is disabled" : ""));
    for (const auto& note : notes) print_styled(Style::warning, fmt::format("  Note: {}.", note));
  }

  // An app that has its own "notes" is not to get another app's beside it.
  void hide_other_variants() {
    const std::string text{config_.at({"servers"}).text()};
    for (const auto& [app, used] : uses_) {
      for (const auto& [key, table] : Json{text}.members()) {
        const auto server = key.string();
        const auto stem = stem_of(server);
        const auto is_rival = [&](const auto& use) {
          const auto& entry = *use.second;
          return fit_name(entry.name) == stem && (entry.project.empty() || servers_.covers(server, entry));
        };
        const Keys keys{"profiles", app->name, "servers", server};
        if (!used.contains(server) && !server.starts_with(variant_name(stem, *app, 1)) && !config_.at(keys) &&
            std::ranges::any_of(used, is_rival))
          config_.set(keys, R"({"enabled":false})");
      }
    }
  }

  void keep_secrets() {
    if (new_secrets_.empty()) return;
    if (!config_.at({"env_file"})) config_.set({"env_file"}, quote(servers_.env_file.filename().string()));
    auto text = read_if_there(servers_.env_file).value_or("");
    if (!text.empty() && !text.ends_with('\n')) text += '\n';
    for (const auto& name : new_secrets_) {
      auto value = servers_.secrets.at(name);
      for (const auto& [plain, escape] :
           {std::pair{"\\", "\\\\"}, {"\"", "\\\""}, {"$", "\\$"}, {"\n", "\\n"}})
        value = replaced(std::move(value), plain, escape);
      text += fmt::format("{}=\"{}\"\n", name, value);
    }
    draft_.put_secret(servers_.env_file, text);
    print_styled(Style::plain, fmt::format("{} gets {}. Keep that file out of version control.",
                                           servers_.env_file.string(), fmt::join(new_secrets_, ", ")));
  }

 private:
  // Two entries that one app keeps apart by name or by filter stay apart.
  std::string find_twin(const Entry& entry) {
    const auto& used = uses_[entry.app];
    for (const auto& server : servers_.identical_to(entry)) {
      const auto use = used.find(server);
      if (use != used.end() &&
          (use->second->name != entry.name || use->second->filter.text() != entry.filter.text()))
        continue;
      if (!entry.project.empty() || servers_.covers(server, entry)) return server;
    }
    return {};
  }

  std::string add_server(const Entry& entry) {
    const auto stem = fit_name(entry.name);
    auto server = stem;
    for (int number = 1; config_.at({"servers", server}); ++number)
      server = variant_name(stem, *entry.app, number);
    const auto settings =
        replace_secrets(Json{entry.settings.text()}, [&](const std::string& label, Json secret) {
          auto pieces = pieces_of(secret.string());
          for (std::size_t at = 0; at < pieces.size(); at += 2) {
            if (!pieces[at].empty())
              pieces[at] = store(fmt::format("{}_{}", server, label), replaced(pieces[at], "$${", "${"));
          }
          for (std::size_t at = 1; at < pieces.size(); at += 2) {
            if (const auto found = secret_default(label, pieces[at])) pieces[at] = store_default(*found);
          }
          return fmt::to_string(fmt::join(pieces, ""));
        });
    Object table{Json{settings}};
    if (!entry.project.empty()) table.set("projects", array_of({entry.project.string()}));
    if (!entry.enabled) table.set("enabled", "false");
    config_.set({"servers", server}, table.text());
    return server;
  }

  // The name must be free in the environment too, which would win over the file.
  std::string store(const std::string& wish, const std::string& value) {
    const auto stem = variable_name(wish);
    auto name = stem;
    for (int number = 2; servers_.secrets.contains(name) || os::variable(name.c_str()) ||
                         mentions(words_in_use_ + config_.text(), "${" + name);
         ++number)
      name = fmt::format("V{}_{}", number, stem);
    servers_.secrets[name] = value;
    new_secrets_.push_back(name);
    return "${" + name + '}';
  }

  // The environment wins over the file, just as it does over a default.
  std::string store_default(const Default& secret) {
    const auto [entry, is_new] = servers_.secrets.try_emplace(secret.variable, secret.value);
    if (is_new) new_secrets_.push_back(secret.variable);
    return entry->second == secret.value ? "${" + secret.variable + '}'
                                         : store(secret.variable, secret.value);
  }

  void add_filter(const Entry& entry, const std::string& server, Strings& notes) {
    auto filter = entry.filter;
    if (!entry.enabled && !config_.at({"servers", server, "enabled"}).is_false())
      filter.set("enabled", "false");
    const Keys keys{"profiles", entry.app->name, "servers", server};
    if (!config_.at(keys)) {
      if (!filter.empty()) config_.set(keys, filter.text());
    } else if (!same(config_.at(keys), Json{filter.text()})) {
      notes.push_back(
          fmt::format("{} says otherwise than the app, and stays as it is", fmt::join(keys, ".")));
    }
  }

  Draft& draft_;
  Document& config_;
  Servers servers_;
  rpc::Address listen_ = config::Http{}.listen;
  std::map<const App*, std::map<std::string, const Entry*>> uses_;  // by server
  std::string words_in_use_;
  Strings new_secrets_;
};

}  // namespace

bool import_servers(const os::Path& config_file, const std::vector<std::string>& files, bool dry_run) {
  Draft draft;
  std::vector<Entry> entries;
  bool all_read = true;
  const auto gather = [&](const auto& read) {
    try {
      std::ranges::move(read(), std::back_inserter(entries));
    } catch (const std::runtime_error& error) {
      complain(error.what());
      all_read = false;
    }
  };
  for (const auto& file : files) {
    gather([&] {
      auto found = entries_in_file(fs::absolute(file).lexically_normal(), draft);
      for (auto& entry : found) apply_switches(entry, draft);
      return found;
    });
  }
  for (const auto& app : apps()) {
    if (files.empty()) gather([&] { return entries_of(app, draft, projects_of(app, draft)); });
  }
  if (entries.empty()) {
    if (all_read) complain("No app has any servers here. To read another file, run: mcp-gateway import FILE");
    return false;
  }
  for (const auto& app : apps()) gather([&] { return Record{app}.replaced_entries(); });
  // The first of several identical entries settles where their server runs, and whether it does.
  std::multimap<std::tuple<bool, bool, bool>, const Entry*> in_order;
  for (const auto& entry : entries)
    in_order.emplace(std::tuple{entry.is_replaced, !entry.enabled, !entry.project.empty()}, &entry);

  Importer importer{draft, config_file, entries};
  for (const auto& [rank, entry] : in_order) importer.add(*entry);
  importer.hide_other_variants();
  importer.keep_secrets();
  if (draft.changes().empty()) {
    print("Nothing changes.");
    return all_read;
  }
  draft.show();
  if (dry_run) return all_read;

  const auto before = draft.changes().front()->before;
  draft.write();
  try {
    config::load(config_file);
  } catch (const config::Error& error) {
    before ? os::replace_file(config_file, *before) : static_cast<void>(fs::remove(config_file));
    throw config::Error{
        fmt::format("The config stays as it was, since the new one is not valid: {}", error.what())};
  }
  print(
      "Servers get few of your variables: name others in inherit_env. Next: mcp-gateway install APP "
      "--replace");
  return all_read;
}

}  // namespace manage
