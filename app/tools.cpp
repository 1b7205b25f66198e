// `tools`: the merged list, as the running servers give it now.
#include <fmt/format.h>

#include "app/commands.hpp"
#include "gateway/discovery.hpp"
#include "manage/terminal.hpp"
#include "manage/trial.hpp"

namespace app {
namespace {

using gateway::Catalogue;
using gateway::Route;
using protocol::quote;

constexpr std::size_t bytes_in_token = 4;

std::string first_line(const std::string& text) {
  const auto start = std::min(text.find_first_not_of(" \t\r\n"), text.size());
  const auto end = text.find_first_of("\r\n", start);
  const auto line = text.substr(start, end - start);
  return line.ends_with(':') && end != std::string::npos ? line + ' ' + first_line(text.substr(end))
                                                         : line;  // a heading says little
}

// The rules that a call to a visible tool must meet.
std::string terms_of(const Route& route) {
  std::string terms;
  for (const auto& check : route.arguments) terms += fmt::format("[{}] ", check.rule().key);
  for (const auto& limit : route.limits)
    terms += fmt::format("[{} = {}] ", limit.rate->key, limit.rate->text);
  return terms;
}

void print_json(manage::Trial& trial, bool all) {
  const auto reply = trial.request(protocol::Method::tools_list);
  const auto result = reply[protocol::Field::result];
  protocol::Splice text{result.text()};
  std::string hidden;
  for (const auto& route : trial.session().catalogue()->tools.routes()) {
    if (route.hidden_by)
      protocol::add_item(
          hidden, fmt::format(R"({{"name":{},"rule":{}}})", quote(route.name), quote(*route.hidden_by)));
  }
  if (all) text.insert(result, text.keep(fmt::format(R"("hidden":[{}])", hidden)));
  manage::print(text.str());
}

void print_rows(const Catalogue& catalogue, bool all) {
  std::vector<manage::Row> rows;
  for (const auto& route : catalogue.tools.routes()) {
    if (!route.hidden_by)
      rows.push_back({route.name, (all ? terms_of(route) : "") + first_line(route.description())});
    if (route.hidden_by && all) rows.push_back({route.name, "hidden: " + *route.hidden_by});
  }
  manage::print_table({"TOOL", "DESCRIPTION"}, rows);
}

// What each server costs in a model's context. On stderr, so that a pipe gets one tool a line.
void print_weights(const Catalogue& catalogue) {
  std::vector<std::pair<std::size_t, std::size_t>> weights(catalogue.listings.size());
  for (const auto& route : catalogue.tools.routes()) {
    if (route.hidden_by) continue;
    ++weights[route.seat].first;
    weights[route.seat].second += catalogue.tools.definition(route, nullptr)->size();
  }
  std::string text = os::terminal_columns() ? "\n" : "";
  for (gateway::Seat seat = 0; seat < weights.size(); ++seat) {
    const auto [count, bytes] = weights[seat];
    if (count == 0) continue;
    text += fmt::format("{}: {} tool{}, {} bytes, about {} tokens\n", catalogue.setup->rules(seat).name,
                        count, count == 1 ? "" : "s", bytes, bytes / bytes_in_token);
  }
  if (const auto bytes = gateway::discovery_tools().size(); catalogue.setup->searches) {
    text += fmt::format("In their place a client gets 4 tools that search: {} bytes, about {} tokens\n",
                        bytes, bytes / bytes_in_token);
  }
  os::write_to_stderr(text);
}

}  // namespace

ExitStatus tools(const Options& options) {
  auto config = load_config(options);
  config.audit.reset();
  // Such servers are not even started, and so have no tools to mark.
  const auto* profile = config.profile(options.profile.value_or(""));
  for (const auto& server : config.servers) {
    if (options.all && profile != nullptr && !gateway::reaches(*profile, server.name)) {
      manage::complain(fmt::format("All of server \"{}\" is hidden: profiles.{} admits nothing of it.",
                                   server.name, profile->name));
    }
  }
  manage::Trial trial{std::move(config), options.profile};
  trial.start_all();
  const auto catalogue = trial.session().catalogue();
  if (options.json) {
    print_json(trial, options.all);
  } else {
    print_rows(*catalogue, options.all);
    print_weights(*catalogue);
  }
  for (const auto& sentence : catalogue->idle_rules()) manage::complain(sentence + '.');
  return trial.complain_of_trouble() ? work_failed : done;
}

}  // namespace app
