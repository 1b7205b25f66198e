// `check`: reads the config, and says what would keep each server from starting.
#include <fmt/format.h>

#include "app/commands.hpp"
#include "manage/terminal.hpp"
#include "protocol/compose.hpp"

namespace app {

ExitStatus check(const Options& options) {
  const auto config = load_config(options);
  std::vector<std::string> problems;
  for (const auto& server : config.servers) {
    const auto obstacle = config::obstacle(server.name, server.connection);
    if (!obstacle.empty())
      problems.push_back(fmt::format("{}: server \"{}\": {}.", server.place, server.name, obstacle));
  }
  for (const auto& client : config.clients) {
    if (!client.problem.empty())
      problems.push_back(fmt::format("{}: {}.", config.file.string(), client.problem));
  }

  if (options.json) {
    std::string servers;
    std::string found;
    for (const auto& server : config.servers) protocol::add_item(servers, protocol::quote(server.name));
    for (const auto& problem : problems) protocol::add_item(found, protocol::quote(problem));
    manage::print(fmt::format(R"({{"file":{},"servers":[{}],"problems":[{}]}})",
                              protocol::quote(config.file.string()), servers, found));
  } else if (problems.empty()) {
    manage::print(fmt::format("{} is valid, with {} server{}.", config.file.string(), config.servers.size(),
                              config.servers.size() == 1 ? "" : "s"));
  } else {
    for (const auto& problem : problems) manage::complain(problem);
  }
  return problems.empty() ? done : work_failed;
}

}  // namespace app
