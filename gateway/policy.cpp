#include "gateway/policy.hpp"

#include <fmt/format.h>

#include "upstream/calls.hpp"

namespace gateway {
namespace {

using config::Profile;
using Verdict = std::optional<std::string>;

// No rule spells this out, so a pattern matches it only if it matches any name.
constexpr std::string_view any_name = "\x01\x02\x03";

Verdict closed_to(const Profile& profile, const std::string& server) {
  const auto own = profile.servers.find(server);
  if (own == profile.servers.end() || own->second.enabled) return std::nullopt;
  return own->second.tools.key + ".enabled is false";
}

Verdict profile_hides(const Profile& profile, const std::string& server, const upstream::Entry& entry,
                      bool is_tool) {
  if (auto rule = closed_to(profile, server)) return rule;
  if (auto rule = profile.names.hides(server + "__" + entry.name)) return rule;
  if (!is_tool) return std::nullopt;
  if (const auto own = profile.servers.find(server); own != profile.servers.end()) {
    if (auto rule = own->second.tools.hides(entry.name)) return rule;
  }
  if (profile.read_only && !entry.is_read_only)
    return profile.names.key + ".read_only is set, and it does not say that it is";
  return std::nullopt;
}

Verdict profiles_hide(const Setup& setup, Seat seat, const upstream::Entry& entry, bool is_tool) {
  Verdict verdict;
  for (const auto* profile : setup.profiles) {
    verdict = profile_hides(*profile, setup.rules(seat).name, entry, is_tool);
    if (!verdict) break;
  }
  return verdict;
}

Verdict lock_hides(const Setup& setup, Seat seat, const upstream::Entry& tool) {
  const auto& pins = setup.config.pins;
  if (!pins) return std::nullopt;
  const auto server = pins->find(setup.rules(seat).name);
  if (server == pins->end() || !server->second.contains(tool.name)) return "it is not in gateway.lock";
  if (server->second.at(tool.name) != tool.canonical())
    return "it has changed since gateway.lock was written";
  return std::nullopt;
}

void apply(const config::ToolRule& rule, const upstream::Entry& tool, Terms& terms) {
  // A rule for this very tool says more than one for a glob.
  const bool is_exact = rule.glob == tool.name;
  if (rule.name) terms.new_name = rule.name;
  if (rule.description && (is_exact || !terms.new_description)) terms.new_description = rule.description;
  if (rule.rate) terms.rates.push_back(&*rule.rate);
  for (const auto& argument : rule.arguments) {
    if (auto check = ArgumentCheck::bind(argument, tool)) {
      terms.arguments.push_back(std::move(*check));
    } else if (!terms.hidden_by) {
      terms.hidden_by = argument.key + " names no argument of it";
    }
  }
}

bool concerns(const config::ToolRule& rule, const upstream::Entry& tool) {
  return rule.glob == tool.name || config::glob_matches(rule.glob, tool.name);
}

}  // namespace

Terms judge_tool(const Setup& setup, Seat seat, const upstream::Entry& tool) {
  const auto& rules = setup.rules(seat);
  Terms terms;
  terms.hidden_by = rules.tools.hides(tool.name);
  if (!terms.hidden_by) terms.hidden_by = profiles_hide(setup, seat, tool, true);
  if (!terms.hidden_by) terms.hidden_by = lock_hides(setup, seat, tool);
  for (const auto& rule : rules.tool_rules) {
    if (concerns(rule, tool)) apply(rule, tool, terms);
  }
  // Fixed values go in last, so that the other rules judge what the client sent.
  std::ranges::stable_partition(terms.arguments,
                                [](const ArgumentCheck& check) { return !check.rule().fixed; });
  terms.needs_fresh_listing = setup.config.pins || !rules.tool_rules.empty() || setup.searches ||
                              std::ranges::any_of(setup.profiles, &Profile::read_only);
  return terms;
}

Terms judge_prompt(const Setup& setup, Seat seat, const upstream::Entry& prompt) {
  Terms terms;
  terms.hidden_by = setup.rules(seat).prompts.hides(prompt.name);
  if (!terms.hidden_by) terms.hidden_by = profiles_hide(setup, seat, prompt, false);
  return terms;
}

bool hides_uri(const Setup& setup, Seat seat, std::string_view uri) {
  const auto& rules = setup.rules(seat);
  const auto hides = [&](const Profile* profile) {
    return closed_to(*profile, rules.name) || profile->uris.hides_uri(fmt::format("{}__{}", rules.name, uri));
  };
  return rules.resources.hides_uri(uri) ||
         (!setup.profiles.empty() && std::ranges::all_of(setup.profiles, hides));
}

std::optional<std::string> find_typo(const config::Server& rules, const upstream::Listing& listing) {
  for (const auto& rule : rules.tool_rules) {
    if (std::ranges::none_of(listing.tools,
                             [&](const upstream::Entry& tool) { return concerns(rule, tool); })) {
      return fmt::format("{} matches no tool, so all of the server's tools are hidden", rule.key);
    }
  }
  return std::nullopt;
}

bool reaches(const Profile& profile, const std::string& server) {
  const auto start = server + "__";
  const auto& names = profile.names;
  const auto may_match = [&](const std::string& glob) { return config::may_match_under(glob, start); };
  const auto covers = [&](const std::string& glob) {
    return glob.ends_with('*') && config::glob_matches(glob, start);
  };
  return !closed_to(profile, server) && (!names.allow || std::ranges::any_of(*names.allow, may_match)) &&
         std::ranges::none_of(names.deny, covers);
}

bool reaches_resources(const Setup& setup, Seat seat) {
  const auto& server = setup.rules(seat).name;
  const auto is_for_uris = [&](const std::string& glob) {
    return glob.find(':') != std::string::npos && config::may_match_under(glob, server + "__");
  };
  return setup.profiles.empty() || std::ranges::any_of(setup.profiles, [&](const Profile* profile) {
           const auto& allow = profile->names.allow;
           return reaches(*profile, server) &&
                  (!profile->names.hides(fmt::format("{}__{}", server, any_name)) ||
                   (allow && std::ranges::any_of(*allow, is_for_uris)));
         });
}

void combine_profiles(Setup& setup, bool has_neighbours) {
  const auto usual_cap = has_neighbours ? setup.config.limits.client_calls : upstream::Calls::most;
  setup.most_calls = setup.profiles.empty() ? usual_cap : 0;
  setup.searches = !setup.profiles.empty();
  for (const auto* profile : setup.profiles) {
    setup.most_calls = std::max(setup.most_calls, profile->in_flight.value_or(usual_cap));
    setup.searches = setup.searches && profile->discovery == config::Discovery::search;
    if (profile->rate && (setup.rate == nullptr || profile->rate->interval() < setup.rate->interval()))
      setup.rate = &*profile->rate;
  }
  if (!std::ranges::all_of(setup.profiles, [](const Profile* profile) { return profile->rate.has_value(); }))
    setup.rate = nullptr;
}

}  // namespace gateway
