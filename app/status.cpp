// `status`: asks each of the user's running gateways how it is.
#include <fmt/ranges.h>

#include "app/commands.hpp"
#include "manage/terminal.hpp"
#include "protocol/json.hpp"
#include "store/slots.hpp"

namespace app {
namespace {

using protocol::Json;

std::string latency(Json seconds) {
  const auto value = seconds.number();
  if (!value) return "-";
  return *value < 1 ? fmt::format("{:.3g} ms", *value * 1e3) : fmt::format("{:.3g} s", *value);
}

std::string age(std::int64_t seconds) {
  return seconds < 120    ? fmt::format("{} s", seconds)
         : seconds < 7200 ? fmt::format("{} min", seconds / 60)
                          : fmt::format("{} h", seconds / 3600);
}

void print(Json gateway) {
  manage::print_styled(
      manage::Style::bold,
      fmt::format("slot {}: process {} on {}, up {}, {}", gateway["slot"].text(), gateway["pid"].text(),
                  gateway["front"].string(), age(gateway["uptime_seconds"].integer().value_or(0)),
                  gateway["config"].string()));
  std::vector<manage::Row> rows;
  std::vector<std::string> errors;
  if (gateway["redis_up"].is_false())
    errors.emplace_back("It cannot use Redis. To see why, run: mcp-gateway doctor");
  for (const auto server : gateway["servers"].elements()) {
    const auto bytes = server["memory_bytes"].number().value_or(0);
    rows.push_back({server["name"].string(), server["state"].string(), std::string{server["restarts"].text()},
                    std::string{server["calls"].text()}, latency(server["p50_seconds"]),
                    latency(server["p95_seconds"]), bytes > 0 ? fmt::format("{:.0f} MB", bytes / 1e6) : "-"});
    if (const auto error = server["last_error"].string(); !error.empty())
      errors.push_back(fmt::format("Last error of {}: {}", rows.back()[0], error));
  }
  manage::print_table({"SERVER", "STATE", "RESTARTS", "CALLS", "P50", "P95", "MEMORY"}, rows);
  for (const auto& error : errors) manage::print_styled(manage::Style::warning, error);
}

}  // namespace

ExitStatus status(const Options& options) {
  const auto [answers, silent_slots] = store::ask_gateways("status");
  for (const int slot : silent_slots)
    manage::complain(fmt::format("The gateway in slot {} did not answer, and may be suspended.", slot));
  if (options.json) {
    manage::print(fmt::format(R"({{"gateways":[{}]}})", fmt::join(answers, ",")));
    return done;
  }
  if (answers.empty() && silent_slots.empty()) manage::print("No gateway of this user is running.");
  for (const auto& answer : answers) {
    if (&answer != answers.data()) manage::print("");
    print(Json::parse(answer));
  }
  return done;
}

}  // namespace app
