#include "manage/guards.hpp"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "config/variables.hpp"
#include "manage/renaming.hpp"

namespace manage {
namespace {

namespace fs = std::filesystem;

// The file itself, or those under the folder.
std::set<os::Path> files_at(const os::Path& place) {
  if (fs::is_regular_file(place)) return {place};
  std::set<os::Path> files;
  std::error_code absent;
  for (fs::recursive_directory_iterator each{place, fs::directory_options::follow_directory_symlink, absent};
       each != fs::recursive_directory_iterator{}; ++each) {
    if (each->path().filename() == "node_modules" || each.depth() > 2) each.disable_recursion_pending();
    if (each->is_regular_file(absent)) files.insert(each->path());
  }
  return files;
}

// Goes through the files in which an app keeps its rules.
class Carrier {
 public:
  Carrier(const Move& move, const Rulebook& book, Draft& draft, Strings& refusals)
      : move_{move}, book_{book}, draft_{draft}, renaming_{move, book, refusals} {}

  void run() {
    renaming_.look_from({});
    for (const auto& place : book_.managed) {
      for (const auto& file : files_at(place)) {
        if (has({".json", ".toml"}, file.extension().string())) carry_file(file, false);
      }
    }
    carry_folder(move_.app.folder);
    if (move_.app.name == "gemini") check_policies();
    for (const auto& project : move_.projects) {
      renaming_.look_from(project);
      carry_folder(project / book_.project_folder);
      if (move_.app.name == "claude-code") carry_switches(project);
    }
  }

 private:
  // A script or a front matter, which only its author can change.
  void check_text(const std::string& text) {
    static const RE2 mention{R"((mcp_[\w*-]+))"};
    const auto globbed = replaced(text, ".*", "*");
    re2::StringPiece rest{globbed};
    for (std::string rule; RE2::FindAndConsume(&rest, mention, &rule);) {
      auto missing = renaming_.counterparts(rule.ends_with("__") ? rule + '*' : rule, true);
      std::erase_if(missing,
                    [&](const std::string& name) { return mentions(text, name.substr(0, name.find('*'))); });
      if (!missing.empty())
        renaming_.refuse(rule,
                         fmt::format("needs {} beside it. Add that yourself", fmt::join(missing, ", ")));
    }
  }

  void add_rules(Document& document, const Keys& list, const std::string& rule, bool restricts,
                 bool may_edit) {
    for (const auto& added : renaming_.counterparts(rule, restricts)) {
      if (has(strings_of(document.at(list)), added)) continue;
      if (may_edit) {
        document.append(list, quote(added));
      } else if (restricts) {
        renaming_.refuse(rule, fmt::format("needs \"{}\" beside it. Ask whoever manages that file", added));
      }
    }
  }

  void carry_file(const os::Path& file, bool may_edit) {
    auto& document = draft_.open(renaming_.file = file);
    const auto original = document;
    for (const auto& [keys, restricts] : book_.lists) {
      for (const auto& rule : strings_of(original.at(keys)))
        add_rules(document, keys, rule, restricts, may_edit);
    }
    for (const auto& [event, groups] : original.at({"hooks"}).members()) {
      for (int position = -1; const auto group : groups.elements()) {
        ++position;
        check_text(std::string{group["hooks"].text()});
        const auto matcher = group["matcher"].string();
        if (!mentions(event.string(), "Tool") && !mentions(event.string(), "Permission")) continue;
        const auto wider = renaming_.widened(matcher);
        if (wider == matcher) continue;
        if (may_edit) {
          document.set({"hooks", event.string(), std::to_string(position), "matcher"}, quote(wider));
        } else {
          renaming_.refuse(matcher,
                           fmt::format("must become \"{}\", and this command may not edit that hook", wider));
        }
      }
    }
    check_server_lists(original.at());
  }

  void check_server_lists(Json settings) {
    const auto allowed = strings_of(settings["mcp"]["allowed"]);
    if (!allowed.empty() && !has(allowed, entry_name))
      renaming_.refuse("mcp.allowed",
                       "keeps the gateway out. Adding \"gateway\" to it also lets all its tools run unasked");
    for (const auto& alias : renaming_.aliases()) {
      const auto is_it = [&](Json denied) {
        return !denied["serverName"] || denied["serverName"].is(alias.name);
      };
      if (std::ranges::any_of(settings["deniedMcpServers"].elements(), is_it) ||
          ((alias.is_identical || alias.name == alias.offer->server) &&
           has(strings_of(settings["mcp"]["excluded"]), alias.name))) {
        renaming_.refuse(settings["mcp"] ? "mcp.excluded" : "deniedMcpServers",
                         fmt::format("would not reach server \"{0}\" behind the gateway. Set "
                                     "profiles.{1}.servers.{0}.enabled to false",
                                     alias.offer->server, move_.app.name));
      }
    }
  }

  void carry_folder(const os::Path& folder) {
    for (const auto& name : book_.files) carry_file(folder / name, book_.may_edit);
    for (const auto& file : files_at(folder / "hooks")) check_text(os::read_file(renaming_.file = file));
    for (const auto* kind : {"agents", "skills", "commands"}) {
      for (const auto& file : files_at(folder / kind)) {
        if (file.extension() != ".md") continue;
        const auto text = os::read_file(renaming_.file = file);
        const auto front = text.substr(0, text.find("\n---"));
        if (mentions(front.substr(0, 6), "---") &&
            (mentions(front, "disallowed") || mentions(front, "hooks:")))
          check_text(front);
      }
    }
  }

  // Claude Code can switch off a server in one project. Behind the gateway, a deny rule does that.
  void carry_switches(const os::Path& project) {
    const auto& known = draft_.open(renaming_.file = move_.app.user_file());
    for (const auto& name : strings_of(known.at({"projects", project.string(), "disabledMcpServers"}))) {
      add_rules(draft_.open(project / ".claude/settings.local.json"), {"permissions", "deny"},
                book_.spell(name, "") + '*', true, true);
    }
  }

  bool policy_matches(Json rule, const std::string& server, const std::string& tool) const {
    const auto names = strings_of(rule["toolName"]);
    return (!rule["mcpName"] || has({"*", server}, rule["mcpName"].string())) &&
           (names.empty() || std::ranges::any_of(names, [&](const std::string& name) {
              return book_.matches(name, server, tool);
            }));
  }

  // Gemini's policies have priorities and conditions, so that only their author can say what is meant.
  void check_policies() {
    auto places = strings_of(draft_.open(move_.app.user_file()).at({"policyPaths"}));
    places.insert(places.end(), {(move_.app.folder / "policies").string(), "/etc/gemini-cli/policies"});
    for (const auto& place : places) {
      for (const auto& file : files_at(config::Variables::with_home(place))) {
        if (file.extension() != ".toml") continue;
        const auto rules = draft_.open(renaming_.file = file).at({"rule"}).elements();
        for (const auto rule : rules) {
          if (!rule["decision"].is("allow")) check_policy(rule, rules);
        }
      }
    }
  }

  void check_policy(Json rule, const std::vector<Json>& all) {
    const auto title =
        fmt::to_string(fmt::join(strings_of(rule[rule["toolName"] ? "toolName" : "mcpName"]), ", "));
    for (const auto& alias : renaming_.aliases()) {
      if (rule["mcpName"].is(alias.name) || mentions(title, renaming_.old_start(alias)))
        renaming_.check_carriable(title, *alias.offer);
      for (const auto& tool : alias.offer->tools) {
        const auto is_counterpart = [&](Json other) {
          return same(other["decision"], rule["decision"]) && policy_matches(other, entry_name, tool.shown);
        };
        if (tool.is_hidden || !policy_matches(rule, alias.name, tool.own)) continue;
        if (!policy_matches(rule, entry_name, any_tool)) renaming_.check_carriable(title, *alias.offer);
        if (std::ranges::none_of(all, is_counterpart))
          renaming_.refuse(
              title,
              fmt::format(R"(needs a rule beside it for mcpName = "gateway", toolName = "{}")", tool.shown));
      }
    }
  }

  const Move& move_;
  const Rulebook& book_;
  Draft& draft_;
  Renaming renaming_;
};

// Codex keeps these in each entry. Of two modes for one tool, the stricter holds.
void carry_approvals(const Move& move, const Offer& offer, const Entry& entry, Object& gateway,
                     Strings& refusals) {
  const auto strictness = [](Json mode) {
    return mode.is("approve") ? 0 : mode.is("auto") ? 1 : mode.is("writes") ? 2 : 3;
  };
  const Json source{entry.source};
  if ((move.searches || !offer.trouble.empty()) &&
      (mentions(entry.source, R"(_mode":"prompt")") || mentions(entry.source, R"(_mode":"writes")"))) {
    refusals.push_back(
        fmt::format("{} has an approval_mode that cannot be carried over, since the app would not "
                    "get the names of the tools of server \"{}\".",
                    entry.title(), offer.server));
  }
  Object tools{gateway["tools"]};
  for (const auto& tool : offer.tools) {
    auto mode = source["tools"][tool.own]["approval_mode"];
    if (!mode) mode = source["default_tools_approval_mode"];
    const auto known = tools[tool.shown]["approval_mode"];
    // One project's permission must not hold in all.
    const bool is_needless = mode.is("approve") && !entry.project.empty() && !move.is_for_project;
    if (mode && !is_needless && !move.searches && (!known || strictness(mode) > strictness(known)))
      tools.set(tool.shown, Object{tools[tool.shown]}.set("approval_mode", mode.text()).text());
  }
  gateway.set("tools", tools.text_if_any());
}

// `import` puts an entry's filter in the app's profile, but the two may have drifted apart.
void check_filter(const Offer& offer, const Entry& entry, Strings& refusals) {
  for (const auto& tool : offer.tools) {
    const auto hides = [&](const Entry* each) {
      const auto allow = each->filter["allow"];
      const auto allowed = allow ? std::optional{strings_of(allow)} : std::nullopt;
      return config::Filter{{}, allowed, strings_of(each->filter["deny"])}.hides(tool.own).has_value();
    };
    if (tool.is_hidden || !std::ranges::all_of(offer.entries, hides)) continue;
    refusals.push_back(
        fmt::format("{} hides \"{}\", which the gateway would show. Run `mcp-gateway import`, or "
                    "add it to profiles.{}.servers.{}.deny.",
                    entry.title(), tool.own, entry.app->name, offer.server));
  }
}

}  // namespace

Strings carry_guards(const Move& move, Draft& draft, Object& gateway) {
  Strings refusals;
  for (const auto& offer : move.offers) {
    for (const auto* entry : offer.entries) {
      if (move.app.name == "codex") carry_approvals(move, offer, *entry, gateway, refusals);
      if (!entry->is_replaced) check_filter(offer, *entry, refusals);
    }
  }
  if (const auto* book = rulebook_of(move.app)) Carrier{move, *book, draft, refusals}.run();
  return refusals;
}

}  // namespace manage
