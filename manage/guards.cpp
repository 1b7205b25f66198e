#include "manage/guards.hpp"

#include <fmt/ranges.h>
#include <re2/re2.h>

#include "config/variables.hpp"
#include "gateway/names.hpp"
#include "manage/rulebook.hpp"
#include "manage/servers.hpp"

namespace manage {
namespace {

namespace fs = std::filesystem;

// Stands for a tool that a server may have one day.
const std::string any_tool = "0any0tool0";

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

Strings alternatives_of(const std::string& expression) {
  Strings parts(1);
  for (int depth = 0; const char letter : expression) {
    depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    if (letter == '|' && depth == 0) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

class Carrier {
 public:
  Carrier(const Move& move, const Rulebook& book, Draft& draft, Strings& refusals)
      : move_{move}, book_{book}, draft_{draft}, refusals_{refusals} {}

  void run() {
    look_from({});
    for (const auto& place : book_.managed) {
      for (const auto& file : files_at(place)) {
        if (has({".json", ".toml"}, file.extension().string())) carry_file(file, false);
      }
    }
    carry_folder(move_.app.folder);
    if (move_.app.name == "gemini") check_policies();
    for (const auto& project : move_.projects) {
      look_from(project);
      carry_folder(project / book_.project_folder);
      if (move_.app.name == "claude-code") carry_switches(project);
    }
  }

 private:
  // A server under one name that the app may know it by. Only an identical entry passes on a permission,
  // but a namesake is enough for a restriction.
  struct Alias {
    const Offer* offer;
    std::string name;
    bool is_identical;
  };

  void look_from(const os::Path& project) {
    aliases_.clear();
    for (const auto& offer : move_.offers) {
      if (!project.empty() && !offer.folders.contains(project)) continue;
      std::map<std::string, bool> names{{offer.server, false}, {stem_of(offer.server), false}};
      for (const auto* entry : offer.entries)
        names[entry->name] |=
            project.empty() || entry->project.empty() || os::is_inside(project, entry->project);
      names.erase(entry_name);
      for (const auto& [name, is_identical] : names) aliases_.push_back({&offer, name, is_identical});
    }
  }

  // What the names of the server's tools start with, before and after the move.
  std::string old_start(const Alias& alias) const {
    const auto name = book_.spell(alias.name, "");
    return name.substr(0, name.find_last_not_of(')') + 1);
  }
  std::string new_start(const Alias& alias) const {
    return book_.spell(entry_name, gateway::joined_name(alias.offer->prefix, ""));
  }

  void refuse(const std::string& rule, std::string_view why) {
    const auto sentence = fmt::format("{}: \"{}\" {}.", file_.string(), rule, why);
    if (!has(refusals_, sentence)) refusals_.push_back(sentence);
  }

  // For a restriction that concerns the server.
  void check_carriable(const std::string& rule, const Offer& offer) {
    if (move_.searches) {
      refuse(rule,
             "cannot be carried over: with discovery = \"search\", the app sees no tool's name. "
             "Use a profile that lists its tools");
    } else if (!offer.trouble.empty()) {
      refuse(rule, fmt::format("cannot be carried over while the tools of server \"{0}\" are unknown. "
                               "Run `mcp-gateway doctor {0}`, or disable that server",
                               offer.server));
    }
  }

  // Whether a permission would reach a tool that the old rule did not.
  bool is_wider(const std::string& glob, const std::string& rule, const Alias& alias) const {
    return std::ranges::any_of(move_.offers, [&](const Offer& offer) {
      return std::ranges::any_of(offer.tools, [&](const Offer::Tool& tool) {
        return book_.matches(glob, entry_name, tool.shown) &&
               (&offer != alias.offer || !book_.matches(rule, alias.name, tool.own));
      });
    });
  }

  // The rules that say of the new names what this one says of the old.
  Strings counterparts(const std::string& whole_rule, bool restricts) {
    const auto rule = whole_rule.substr(0, book_.has_globs ? whole_rule.find('(') : std::string::npos);
    Strings added;
    for (const auto& alias : aliases_) {
      const auto start = old_start(alias);
      const auto pattern = rule + "__" == start ? start + '*' : rule;
      const bool names_server = pattern.starts_with(start);
      if (!restricts && (!alias.is_identical || !names_server || move_.searches)) continue;

      // A glob also reaches the tools that the server gets later.
      auto glob = rule;
      if (book_.has_globs && names_server && mentions(pattern, "*") && !alias.offer->prefix.empty()) {
        const auto moved = new_start(alias) + pattern.substr(start.size());
        if (restricts || !is_wider(moved, rule, alias)) added.push_back(glob = moved);
      }
      bool is_concerned = names_server || (book_.matches(rule, alias.name, any_tool) &&
                                           !book_.matches(rule, entry_name, any_tool));
      for (const auto& tool : alias.offer->tools) {
        if (!book_.matches(rule, alias.name, tool.own)) continue;
        is_concerned = is_concerned || !book_.matches(rule, entry_name, any_tool);
        if (!book_.matches(glob, entry_name, tool.shown))
          added.push_back(book_.spell(entry_name, tool.shown));
      }
      if (restricts && is_concerned) check_carriable(whole_rule, *alias.offer);
    }
    for (auto& each : added) each += whole_rule.substr(rule.size());
    return added;
  }

  // The matcher with the new names beside the old.
  std::string widened(const std::string& matcher) {
    static const RE2 names{R"([\w|, -]+)"};
    static const RE2 separator{R"(\s*[|,]\s*)"};
    const bool is_list = move_.app.name == "claude-code" && RE2::FullMatch(matcher, names);
    const auto fires = [&](std::string expression, const std::string& name) {
      if (is_list) RE2::GlobalReplace(&expression, separator, "|");
      return is_list ? has(alternatives_of(expression), name)
                     : RE2::PartialMatch(name, RE2{expression, RE2::Quiet});
    };
    if (!RE2{matcher, RE2::Quiet}.ok()) {
      if (!aliases_.empty() && mentions(matcher, "mcp_") && !mentions(matcher, book_.spell(entry_name, "")))
        refuse(matcher, "is a matcher that cannot be judged here. Add the gateway's names to it yourself");
      return matcher;
    }
    auto result = matcher;
    for (const auto& alias : aliases_) {
      const bool is_general = fires(matcher, book_.spell(entry_name, any_tool));
      bool is_concerned =
          mentions(matcher, old_start(alias)) || fires(matcher, book_.spell(alias.name, any_tool));
      for (const auto& part : alternatives_of(is_list || alias.offer->prefix.empty() ? "" : matcher)) {
        const auto moved = replaced(part, old_start(alias), new_start(alias));
        if (book_.may_edit && moved != part && !has(alternatives_of(result), moved)) result += '|' + moved;
      }
      for (const auto& tool : alias.offer->tools) {
        if (!fires(matcher, book_.spell(alias.name, tool.own))) continue;
        is_concerned = true;
        const auto name = book_.spell(entry_name, tool.shown);
        if (!fires(result, name)) result += is_list ? '|' + name : "|^" + name + '$';
      }
      if (is_concerned && !is_general) check_carriable(matcher, *alias.offer);
    }
    return result;
  }

  // A script or a front matter, which only its author can change.
  void check_text(const std::string& text) {
    static const RE2 mention{R"((mcp_[\w*-]+))"};
    const auto globbed = replaced(text, ".*", "*");
    re2::StringPiece rest{globbed};
    for (std::string rule; RE2::FindAndConsume(&rest, mention, &rule);) {
      auto missing = counterparts(rule.ends_with("__") ? rule + '*' : rule, true);
      std::erase_if(missing,
                    [&](const std::string& name) { return mentions(text, name.substr(0, name.find('*'))); });
      if (!missing.empty())
        refuse(rule, fmt::format("needs {} beside it. Add that yourself", fmt::join(missing, ", ")));
    }
  }

  void add_rules(Document& document, const Keys& list, const std::string& rule, bool restricts,
                 bool may_edit) {
    for (const auto& added : counterparts(rule, restricts)) {
      if (has(strings_of(document.at(list)), added)) continue;
      if (may_edit) {
        document.append(list, quote(added));
      } else if (restricts) {
        refuse(rule, fmt::format("needs \"{}\" beside it. Ask whoever manages that file", added));
      }
    }
  }

  void carry_file(const os::Path& file, bool may_edit) {
    auto& document = draft_.open(file_ = file);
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
        const auto wider = widened(matcher);
        if (wider == matcher) continue;
        if (may_edit) {
          document.set({"hooks", event.string(), std::to_string(position), "matcher"}, quote(wider));
        } else {
          refuse(matcher, fmt::format("must become \"{}\", and this command may not edit that hook", wider));
        }
      }
    }
    check_server_lists(original.at());
  }

  void check_server_lists(Json settings) {
    const auto allowed = strings_of(settings["mcp"]["allowed"]);
    if (!allowed.empty() && !has(allowed, entry_name))
      refuse("mcp.allowed",
             "keeps the gateway out. Adding \"gateway\" to it also lets all its tools run unasked");
    for (const auto& alias : aliases_) {
      const auto is_it = [&](Json denied) {
        return !denied["serverName"] || denied["serverName"].is(alias.name);
      };
      if (std::ranges::any_of(settings["deniedMcpServers"].elements(), is_it) ||
          ((alias.is_identical || alias.name == alias.offer->server) &&
           has(strings_of(settings["mcp"]["excluded"]), alias.name))) {
        refuse(settings["mcp"] ? "mcp.excluded" : "deniedMcpServers",
               fmt::format("would not reach server \"{0}\" behind the gateway. Set "
                           "profiles.{1}.servers.{0}.enabled to false",
                           alias.offer->server, move_.app.name));
      }
    }
  }

  void carry_folder(const os::Path& folder) {
    for (const auto& name : book_.files) carry_file(folder / name, book_.may_edit);
    for (const auto& file : files_at(folder / "hooks")) check_text(os::read_file(file_ = file));
    for (const auto* kind : {"agents", "skills", "commands"}) {
      for (const auto& file : files_at(folder / kind)) {
        if (file.extension() != ".md") continue;
        const auto text = os::read_file(file_ = file);
        const auto front = text.substr(0, text.find("\n---"));
        if (mentions(front.substr(0, 6), "---") &&
            (mentions(front, "disallowed") || mentions(front, "hooks:")))
          check_text(front);
      }
    }
  }

  // Claude Code can switch off a server in one project. Behind the gateway, a deny rule does that.
  void carry_switches(const os::Path& project) {
    const auto& known = draft_.open(file_ = move_.app.user_file());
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
        const auto rules = draft_.open(file_ = file).at({"rule"}).elements();
        for (const auto rule : rules) {
          if (!rule["decision"].is("allow")) check_policy(rule, rules);
        }
      }
    }
  }

  void check_policy(Json rule, const std::vector<Json>& all) {
    const auto title =
        fmt::to_string(fmt::join(strings_of(rule[rule["toolName"] ? "toolName" : "mcpName"]), ", "));
    for (const auto& alias : aliases_) {
      if (rule["mcpName"].is(alias.name) || mentions(title, old_start(alias)))
        check_carriable(title, *alias.offer);
      for (const auto& tool : alias.offer->tools) {
        const auto is_counterpart = [&](Json other) {
          return same(other["decision"], rule["decision"]) && policy_matches(other, entry_name, tool.shown);
        };
        if (tool.is_hidden || !policy_matches(rule, alias.name, tool.own)) continue;
        if (!policy_matches(rule, entry_name, any_tool)) check_carriable(title, *alias.offer);
        if (std::ranges::none_of(all, is_counterpart))
          refuse(title, fmt::format(R"(needs a rule beside it for mcpName = "gateway", toolName = "{}")",
                                    tool.shown));
      }
    }
  }

  const Move& move_;
  const Rulebook& book_;
  Draft& draft_;
  Strings& refusals_;
  std::vector<Alias> aliases_;
  os::Path file_;  // the one being read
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
