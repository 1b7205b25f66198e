#include "manage/renaming.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "gateway/names.hpp"
#include "manage/servers.hpp"

namespace manage {
namespace {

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

}  // namespace

void Renaming::look_from(const os::Path& project) {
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

std::string Renaming::old_start(const Alias& alias) const {
  const auto name = book_.spell(alias.name, "");
  return name.substr(0, name.find_last_not_of(')') + 1);
}
std::string Renaming::new_start(const Alias& alias) const {
  return book_.spell(entry_name, gateway::joined_name(alias.offer->prefix, ""));
}

void Renaming::refuse(const std::string& rule, std::string_view why) {
  const auto sentence = fmt::format("{}: \"{}\" {}.", file.string(), rule, why);
  if (!has(refusals_, sentence)) refusals_.push_back(sentence);
}

void Renaming::check_carriable(const std::string& rule, const Offer& offer) {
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
bool Renaming::is_wider(const std::string& glob, const std::string& rule, const Alias& alias) const {
  return std::ranges::any_of(move_.offers, [&](const Offer& offer) {
    return std::ranges::any_of(offer.tools, [&](const Offer::Tool& tool) {
      return book_.matches(glob, entry_name, tool.shown) &&
             (&offer != alias.offer || !book_.matches(rule, alias.name, tool.own));
    });
  });
}

Strings Renaming::counterparts(const std::string& whole_rule, bool restricts) {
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
      if (!book_.matches(glob, entry_name, tool.shown)) added.push_back(book_.spell(entry_name, tool.shown));
    }
    if (restricts && is_concerned) check_carriable(whole_rule, *alias.offer);
  }
  for (auto& each : added) each += whole_rule.substr(rule.size());
  return added;
}

std::string Renaming::widened(const std::string& matcher) {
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

}  // namespace manage
