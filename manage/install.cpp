#include "manage/install.hpp"

#include <fmt/format.h>

#include "config/variables.hpp"
#include "manage/clients.hpp"
#include "manage/guards.hpp"
#include "manage/record.hpp"
#include "manage/servers.hpp"
#include "manage/terminal.hpp"
#include "manage/trial.hpp"
#include "os/spawn.hpp"

namespace manage {
namespace {

namespace fs = std::filesystem;

constexpr const char* token_variable = "MCP_GATEWAY_TOKEN";

// As a gateway that is started in that folder would read it.
config::Config load_in(const os::Path& folder, const os::Path& file) {
  const auto here = fs::current_path();
  fs::current_path(folder);
  auto config = config::load(file);
  fs::current_path(here);
  return config;
}

class Installer {
 public:
  explicit Installer(const Wish& wish)
      : wish_{wish},
        app_{wish.app},
        target_{wish.for_project ? here_ / app_.project_file : app_.user_file()},
        move_{app_, wish.for_project, {}} {
    if (wish.for_project && app_.project_file.empty())
      throw config::Error{app_.name + " has no config for a project. Leave out --scope."};
    if (wish.url.empty()) return;
    if (app_.url_key.empty())
      throw config::Error{app_.name + " takes no URL in its config. Leave out --url."};
    url_ = rpc::Url::parse(wish.url);
    if (!url_)
      throw config::Error{"--url takes an http:// or https:// URL, such as http://127.0.0.1:8627/mcp."};
    if (is_elsewhere() && (wish.replace || wish.profile)) {
      throw config::Error{
          "A gateway on another machine has its own config, so --replace and --profile cannot work."};
    }
  }

  bool run() {
    if (!is_elsewhere()) try_servers();
    // The trial takes a while, and a running app rewrites its files, so they are read only now.
    auto entries = entries_of(app_, draft_, move_.projects);
    std::ranges::move(record_.replaced_entries(), std::back_inserter(entries));
    std::optional<Servers> servers;
    if (!is_elsewhere()) servers.emplace(draft_.open(wish_.config));
    for (const auto& entry : entries) {
      if (entry.name == entry_name && entry.file == target_ && entry.keys.size() == 2) check_is_ours(entry);
      if (servers && !entry.is_gateway) link(entry, *servers);
    }

    auto gateway = make_entry();
    if (const auto refusals = carry_guards(move_, draft_, gateway); !refusals.empty()) {
      for (const auto& refusal : refusals) complain(refusal);
      complain("Nothing was changed, since those guards would be lost.");
      return false;
    }
    draft_.open(target_).set({app_.servers_key, entry_name}, gateway.text());
    for (const auto& entry : entries) {
      if (wish_.replace && !entry.is_gateway && !entry.is_replaced) replace(entry, *servers);
    }
    draft_.put_last(target_);  // so that the guards are there first
    finish();
    return true;
  }

 private:
  bool is_elsewhere() const { return url_ && !url_->address.is_loopback(); }

  void find_projects() {
    Draft glance;
    auto& projects = move_.projects = projects_of(app_, glance);
    const auto& document = glance.open(wish_.config);
    const Servers servers{document};
    for (const auto& [name, table] : document.at({"servers"}).members()) {
      for (const auto& project : servers.projects(name.string())) {
        if (fs::is_directory(project)) projects.insert(fs::canonical(project));
      }
    }
    if (wish_.for_project)
      std::erase_if(projects, [&](const os::Path& each) { return !os::is_inside(here_, each); });
  }

  // Other projects' servers are tried too, since the entry brings them there under new names.
  void try_servers() {
    config_ = load_in(url_ ? os::home_folder() : here_, wish_.config);
    profile_ = wish_.profile || config_.profile(app_.name) == nullptr ? wish_.profile : app_.name;
    if (url_ && profile_ && config_.clients.empty()) {
      throw config::Error{
          fmt::format("Over HTTP, profiles.{} needs a token, and {} has no clients. Run "
                      "`mcp-gateway service install` or `mcp-gateway token NAME` first.",
                      *profile_, wish_.config.string())};
    }
    find_projects();
    auto all = config_;
    all.audit.reset();
    std::map<std::string, std::set<os::Path>> folders;
    for (const auto& project : move_.projects) {
      for (const auto& server : (url_ ? config_ : load_in(project, wish_.config)).servers) {
        folders[server.name].insert(project);
        if (std::ranges::count(all.servers, server.name, &config::Server::name) == 0)
          all.servers.push_back(server);
      }
    }
    std::ranges::sort(all.servers, {}, &config::Server::name);

    Trial trial{std::move(all), profile_};
    trial.start_all();
    const auto catalogue = trial.session().catalogue();
    move_.searches = catalogue->setup->searches;
    for (gateway::Seat seat = 0; seat < trial.session().seats(); ++seat) {
      const auto& rules = catalogue->setup->rules(seat);
      move_.offers.push_back({rules.name, rules.prefix, trial.trouble(seat), {}, folders[rules.name]});
    }
    for (const auto& route : catalogue->tools.routes())
      move_.offers[route.seat].tools.push_back({route.entry->name, route.name, route.hidden_by.has_value()});
    trial.complain_of_trouble();
  }

  void check_is_ours(const Entry& entry) const {
    const auto url = rpc::Url::parse(entry.settings["url"].string());
    if (entry.is_gateway &&
        (!url || url == url_ || url->address.is_loopback() || record_.has_changed(target_)))
      return;
    throw std::runtime_error{
        fmt::format("{} has another server named \"gateway\". Rename that first.", target_.string())};
  }

  void link(const Entry& entry, const Servers& servers) {
    const auto identical = servers.identical_to(entry);
    for (auto& offer : move_.offers) {
      if (has(identical, offer.server)) offer.entries.push_back(&entry);
    }
  }

  // What the user has added to an earlier entry stays.
  Object make_entry() {
    Object entry{draft_.open(target_).at({app_.servers_key, entry_name})};
    const auto others =
        url_ ? Strings{"command", "args", "env", "env_vars", "cwd"}
             : Strings{"url", "serverUrl", "httpUrl", "headers", "http_headers", "bearer_token_env_var"};
    for (const auto& key : others) entry.set(key, {});
    if (app_.states_type) entry.set("type", quote(url_ ? "http" : "stdio"));
    url_ ? add_url(entry) : add_program(entry);

    // The app's own patience with a call must not shrink.
    const auto* timeout = app_.name == "codex" ? "tool_timeout_sec" : "timeout";
    for (const auto& offer : move_.offers) {
      for (const auto* former : offer.entries) {
        const auto wanted = Json{former->source}[timeout];
        const double usual = app_.name == "codex" ? 60 : 600'000;
        if (wanted.number() > entry[timeout].number().value_or(usual)) entry.set(timeout, wanted.text());
      }
    }
    return entry;
  }

  // The variables that the gateway must get from the app.
  Strings needed_variables() {
    auto names = config_.variables;
    Strings globs{"*_PROXY", "*_proxy", "SSL_CERT_*", "NODE_EXTRA_CA_CERTS"};
    for (const auto& [name, table] : draft_.open(wish_.config).at({"servers"}).members()) {
      for (const auto& glob : strings_of(table["inherit_env"]))
        glob.find_first_of("*?[") == std::string::npos ? static_cast<void>(names.insert(glob))
                                                       : globs.push_back(glob);
    }
    for (const auto& variable : os::environment()) {
      const auto matches = [&](const std::string& glob) {
        return config::glob_matches(glob, variable.first);
      };
      if (std::ranges::any_of(globs, matches)) names.insert(variable.first);
    }
    for (const auto* given : {"HOME", "PATH"}) names.erase(given);
    return {names.begin(), names.end()};
  }

  void add_program(Object& entry) {
    Strings args{"--config", wish_.config.string()};
    if (profile_) args.insert(args.end(), {"--profile", *profile_});
    entry.set("command", quote(os::own_program().string())).set("args", array_of(args));

    Object env{entry["env"]};
    const auto is_started = [](const protocol::Member& server) {
      return static_cast<bool>(server.value["command"]);
    };
    const bool needs_path =
        std::ranges::any_of(draft_.open(wish_.config).at({"servers"}).members(), is_started);
    if (const auto path = os::variable("PATH"); path && needs_path) env.set("PATH", quote(*path));
    if (const auto state = os::variable("XDG_STATE_HOME")) env.set("XDG_STATE_HOME", quote(*state));

    // Codex passes on only the variables that are named, and Gemini drops those that look secret.
    auto passed = strings_of(entry["env_vars"]);
    for (const auto& name : needed_variables()) {
      if (app_.name == "codex" && !has(passed, name)) passed.push_back(name);
      if (app_.name == "gemini" && os::variable(name.c_str()) && !env[name])
        env.set(name, quote("${" + name + '}'));
    }
    entry.set("env", env.text_if_any());
    if (passed.size() > entry["env_vars"].elements().size()) entry.set("env_vars", array_of(passed));
  }

  void add_url(Object& entry) {
    entry.set(app_.url_key, quote(wish_.url));
    if (is_elsewhere())
      notes_.emplace_back(
          "That gateway's tools are not known here, so no rule of the app is carried over to them.");
    if (is_elsewhere() ? !os::variable(token_variable) : config_.clients.empty()) return;

    const auto pass = is_elsewhere() ? Pass{} : pass_for(app_.name, profile_, config_, draft_);
    auto token = pass.token;
    const bool is_codex = app_.name == "codex";
    // A project's file is shared with others.
    if (is_elsewhere() || wish_.for_project) {
      if (app_.syntax == Syntax::none && !is_codex)
        throw config::Error{app_.name + " reads no variables, and a token must not go in that file."};
      if (!is_elsewhere())
        notes_.push_back(fmt::format("Start the app with {} set to the content of {}.", token_variable,
                                     pass.file.string()));
      if (is_codex) {
        entry.set("bearer_token_env_var", quote(token_variable));
        return;
      }
      token = fmt::format("${{{}{}}}", app_.syntax == Syntax::editor ? "env:" : "", token_variable);
    } else {
      holds_token_ = true;
    }
    const auto* key = is_codex ? "http_headers" : "headers";
    entry.set(key, Object{entry[key]}.set("Authorization", quote("Bearer " + token)).text());
  }

  // Empty if the gateway can take its place.
  std::string reason_to_stay(const Entry& entry, const Servers& servers) const {
    if (!entry.obstacle.empty()) return entry.obstacle;
    if (!entry.enabled) return "it is disabled";
    if (!entry.project.empty() && !os::is_inside(here_, entry.project))
      return "run this command in that folder too";
    if (wish_.for_project ? entry.project.empty() : entry.file != target_) {
      return fmt::format("it is in {}{}", entry.file.string(),
                         entry.project.empty() ? "" : ". Replace it with --scope project");
    }
    const auto settings = entry.settings.text();
    if (url_ &&
        (mentions(settings, "${project}") || mentions(settings, R"(".")") || mentions(settings, R"("./)")))
      return "it works in the app's folder, which a resident gateway does not know";
    std::string reason = url_ && !entry.project.empty()
                             ? "a resident gateway serves no project's own servers"
                             : "the gateway serves nothing identical here. Run `mcp-gateway import`";
    for (const auto& offer : move_.offers) {
      if (std::ranges::count(offer.entries, &entry) == 0 || !servers.covers(offer.server, entry)) continue;
      if (offer.trouble.empty()) return {};
      reason = fmt::format("server \"{}\" did not come up", offer.server);
    }
    return reason;
  }

  void replace(const Entry& entry, const Servers& servers) {
    if (const auto reason = reason_to_stay(entry, servers); !reason.empty()) {
      notes_.push_back(fmt::format("{} stays: {}.", entry.title(), reason));
    } else {
      draft_.open(entry.file).remove(entry.keys);
    }
  }

  void finish() {
    draft_.show();
    for (const auto& note : notes_) print_styled(Style::warning, note);
    if (draft_.changes().empty()) print("Nothing changes.");
    if (wish_.dry_run || draft_.changes().empty()) return;
    record_.add(draft_, wish_.config);
    if (holds_token_ && exists(target_))
      fs::permissions(target_, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove);
    draft_.write();
    print(fmt::format("Restart the app. The backups are in {}. To go back: mcp-gateway uninstall {}",
                      record_.folder().string(), app_.name));
  }

  const Wish& wish_;
  const App& app_;
  os::Path here_ = fs::current_path();
  os::Path target_;
  Move move_;
  Record record_{app_};
  std::optional<rpc::Url> url_;
  config::Config config_;
  std::optional<std::string> profile_;
  Draft draft_;
  Strings notes_;
  bool holds_token_ = false;
};

}  // namespace

bool install(const Wish& wish) { return Installer{wish}.run(); }

}  // namespace manage
