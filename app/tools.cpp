// `tools`: the merged list, as the running servers give it now.
#include <fmt/format.h>

#include "app/commands.hpp"
#include "app/local_client.hpp"
#include "app/terminal.hpp"

namespace app {
namespace {

std::string summary_of(const upstream::Entry& tool) {
  const auto description = protocol::Json{tool.json}["description"].string();
  const auto start = std::min(description.find_first_not_of(" \t\r\n"), description.size());
  return description.substr(start, description.find_first_of("\r\n", start) - start);
}

void print_json(LocalClient& client, bool all) {
  const auto reply = client.request(protocol::Method::tools_list);
  const auto result = reply[protocol::Field::result];
  protocol::Splice text{result.text()};
  std::string hidden;
  for (const auto& route : client.session().catalogue()->tools.routes()) {
    if (!route.hidden_by) continue;
    protocol::add_item(hidden, fmt::format(R"({{"name":{},"rule":{}}})", protocol::quote(route.name),
                                           protocol::quote(*route.hidden_by)));
  }
  if (all) text.insert(result, text.keep(fmt::format(R"("hidden":[{}])", hidden)));
  print(text.str());
}

void print_rows(const gateway::Catalogue& catalogue, bool all) {
  std::vector<Row> rows;
  for (const auto& route : catalogue.tools.routes()) {
    if (!route.hidden_by) rows.push_back({route.name, summary_of(*route.entry)});
    if (route.hidden_by && all) rows.push_back({route.name, "hidden: " + *route.hidden_by});
  }
  print_table({"TOOL", "DESCRIPTION"}, rows);
}

}  // namespace

ExitStatus tools(const Options& options) {
  LocalClient client{load_config(options)};
  client.start_all();
  const auto catalogue = client.session().catalogue();
  if (options.json) {
    print_json(client, options.all);
  } else {
    print_rows(*catalogue, options.all);
  }
  for (const auto& pattern : catalogue->unmatched_patterns())
    complain(pattern + " matches nothing that the server lists.");
  return client.complain_of_failures() ? work_failed : done;
}

}  // namespace app
