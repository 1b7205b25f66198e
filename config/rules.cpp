#include "config/rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include <algorithm>

#include "config/server.hpp"
#include "protocol/json.hpp"
#include "protocol/names.hpp"

namespace config {
namespace {

using protocol::Json;
using Strings = std::vector<std::string>;

constexpr std::array tests{"under", "one_of", "matches", "min", "max", "fixed"};

std::optional<Rate> read_rate(Table& table) {
  const auto text = table.string("rate");
  if (!text) return std::nullopt;
  const auto slash = std::min(text->find('/'), text->size());
  const auto count = Json{std::string_view{*text}.substr(0, slash)}.integer().value_or(0);
  const std::map<std::string, std::chrono::seconds> periods{
      {"/s", 1s}, {"/min", 1min}, {"/h", 1h}, {"/d", 24h}};
  const auto period = periods.find(text->substr(slash));
  if (count < 1 || count > 1'000'000'000 || period == periods.end()) {
    table.fail("rate", R"(must be a whole number and one of /s, /min, /h and /d, such as "60/min")");
  }
  return Rate{static_cast<std::size_t>(count), period->second, table.path_of("rate"), *text};
}

std::optional<std::string> read_bound(Table& table, const std::string& key) {
  auto bound = table.json(key);
  if (bound && !Json{*bound}.is_number()) table.fail(key, "must be a number");
  return bound;
}

void read_tests(Table& table, ArgumentRule& rule, Variables& variables) {
  const auto is_test = [&](const std::string& key) { return !table.is_table(key); };
  if (const auto folder =
          is_test("under") ? variables.string(table, "under", Variables::Secrecy::open) : std::nullopt) {
    if (folder->empty() && !variables.has_problem()) table.fail("under", "is empty");
    rule.under = variables.resolve(*folder);
  }
  if (is_test("min")) rule.min = read_bound(table, "min");
  if (is_test("max")) rule.max = read_bound(table, "max");
  if (const auto pattern = is_test("matches") ? table.string("matches") : std::nullopt) {
    rule.matches = std::make_shared<const RE2>(*pattern, RE2::Quiet);
    if (!rule.matches->ok()) table.fail("matches", "is no RE2 expression: " + rule.matches->error());
  }
  if (const auto choices = is_test("one_of") ? table.json("one_of") : std::nullopt) {
    for (rule.one_of.emplace(); const auto choice : Json{*choices}.elements())
      rule.one_of->emplace_back(choice.text());
    const auto is_nested = [](const std::string& choice) {
      return choice.starts_with('[') || choice.starts_with('{');
    };
    if (rule.one_of->empty() || std::ranges::any_of(*rule.one_of, is_nested)) {
      table.fail("one_of", "must be a list of strings, numbers or booleans");
    }
  }
  const auto fixed = table.json("fixed");
  rule.fixed = fixed;
  if (fixed && fixed->starts_with('"')) {
    rule.fixed = protocol::quote(*variables.string(table, "fixed", Variables::Secrecy::expansions));
  }
}

// A key that holds a table is a field inside this one. Any other is a test of this one.
void read_argument_rules(Table table, const Strings& path, Variables& variables,
                         std::vector<ArgumentRule>& rules) {
  std::size_t test_count = 0;
  for (const auto& key : table.keys()) {
    if (!path.empty() && (!table.is_table(key) || key == "fixed")) {
      ++test_count;
      continue;
    }
    if (!table.is_table(key) || table.table(key).keys().empty()) {
      table.fail(key, fmt::format("must be a table with any of: {}", fmt::join(tests, ", ")));
    }
    auto deeper = path;
    deeper.push_back(key);
    read_argument_rules(table.table(key), deeper, variables, rules);
  }
  if (test_count == 0) return;
  ArgumentRule rule;
  rule.key = table.path();
  rule.path = path;
  read_tests(table, rule, variables);
  table.refuse_unknown_keys();
  if (rule.fixed && table.keys().size() > 1)
    table.fail("fixed", "leaves nothing for another rule to judge. Remove one");
  if ((rule.min || rule.max) && (rule.under || rule.matches))
    table.fail("", "has rules for both a number and a string");
  rules.push_back(std::move(rule));
}

// A rule that names no server would hide or admit nothing, and say nothing of it.
void check_servers_named(const Table& table, const std::string& key, const Strings& globs,
                         const Strings& servers) {
  for (const auto& glob : globs) {
    if (std::ranges::none_of(
            servers, [&](const std::string& server) { return may_match_under(glob, server + "__"); })) {
      table.fail(
          key,
          fmt::format(R"(has "{}", which is about no server. Patterns match SERVER__NAME, such as "{}__*")",
                      glob, servers.empty() ? "files" : servers.front()));
    }
  }
}

Profile read_profile(Table table, const std::string& name, const Strings& servers) {
  Profile profile;
  profile.name = name;
  profile.names = read_filter(table);
  profile.uris = read_uri_filter(table);
  check_servers_named(table, "allow", profile.names.allow.value_or(Strings{}), servers);
  check_servers_named(table, "deny", profile.names.deny, servers);
  auto own = table.table("servers");
  for (const auto& server : own.keys()) {
    if (std::ranges::count(servers, server) == 0) own.fail(server, "names no server");
    profile.servers[server] = {own.table(server).boolean("enabled").value_or(true),
                               read_filter(own.table(server))};
  }
  profile.read_only = table.boolean("read_only").value_or(false);
  profile.rate = read_rate(table);
  profile.in_flight = table.count("in_flight", 1, 10'000);
  profile.discovery = table.choice<Discovery>("discovery", {"list", "search"}).value_or(profile.discovery);
  return profile;
}

}  // namespace

Filter read_filter(Table table) {
  return {table.path(), table.strings("allow"), table.strings("deny").value_or(Strings{})};
}

Filter read_uri_filter(const Table& table) {
  auto filter = read_filter(table);
  if (filter.allow) std::ranges::transform(*filter.allow, filter.allow->begin(), plain_uri);
  std::ranges::transform(filter.deny, filter.deny.begin(), plain_uri);
  return filter;
}

std::vector<ToolRule> read_tool_rules(Table tools, Variables& variables) {
  std::vector<ToolRule> rules;
  for (const auto& glob : tools.keys()) {
    auto table = tools.table(glob);
    auto& rule = rules.emplace_back(ToolRule{
        table.path(), glob, table.string("name"), table.string("description"), read_rate(table), {}});
    read_argument_rules(table.table("args"), {}, variables, rule.arguments);
    if (rule.name && (rule.name->empty() || !protocol::is_plain_name(*rule.name))) {
      table.fail("name", "may hold only letters, digits, - and _");
    }
    if (rule.name && glob.find_first_of("*?[") != std::string::npos)
      table.fail("name", "can be given to one tool only, and not to a glob");
  }
  return rules;
}

std::vector<Profile> read_profiles(Table profiles, const Strings& servers) {
  std::vector<Profile> all;
  for (const auto& name : profiles.keys()) {
    check_name(profiles, name);
    all.push_back(read_profile(profiles.table(name), name, servers));
  }
  return all;
}

}  // namespace config
