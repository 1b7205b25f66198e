// bench-load: one measurement of one relay, printed as a JSON object.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <map>
#include <thread>

#include "common/contract.hpp"
#include "load/client.hpp"
#include "load/usage.hpp"

namespace bench {
namespace {

struct Options {
  std::vector<std::string> command;
  Endpoint endpoint;
  pid_t pid = 0;
  bool stateless = false;
  std::string workload = "small";
  std::string prefix;
  std::size_t tools = default_tools;
  std::size_t in_flight = 1;
  std::size_t sessions = 0;
  double warm_up = 0.2;
  double seconds = 1;
};

using Figures = std::map<std::string, double>;

double microseconds(Seconds time) { return time.count() * 1e6; }

Figures measure_calls(Client& client, const Options& options) {
  const auto workload = find_workload(options.workload, options.prefix, options.tools);
  client.run(workload, options.in_flight, Seconds{options.warm_up});

  // Nothing is in flight at either reading, so the CPU between them belongs to exactly these calls.
  const auto before = usage_of(options.pid);
  auto latencies = client.run(workload, options.in_flight, Seconds{options.seconds});
  const auto after = usage_of(options.pid);

  std::ranges::sort(latencies);
  const auto calls = static_cast<double>(latencies.size());
  return {{"calls", calls},
          {"cpuUs", microseconds(after.cpu - before.cpu) / calls},
          {"p50Us", microseconds(latencies[latencies.size() / 2])},
          {"p99Us", microseconds(latencies[latencies.size() * 99 / 100])},
          {"peakMB", after.peak_bytes / megabyte}};
}

Figures measure_idle(const Options& options) {
  const auto empty = usage_of(options.pid);
  std::vector<std::unique_ptr<HttpTransport>> sessions(options.sessions);
  for (auto& session : sessions) {
    session = HttpTransport::connect(options.endpoint, 1, false);
    Client{*session, false}.greet();
    session->open_stream();
  }

  std::this_thread::sleep_for(Seconds{options.warm_up});
  const auto before = usage_of(options.pid);
  std::this_thread::sleep_for(Seconds{options.seconds});
  const auto after = usage_of(options.pid);
  for (auto& session : sessions) session->finish();

  Figures figures{{"residentMB", after.resident_bytes / megabyte},
                  {"wakeUps", after.wake_ups - before.wake_ups}};
  if (!sessions.empty()) {
    figures["sessionKB"] =
        (after.resident_bytes - empty.resident_bytes) / 1e3 / static_cast<double>(sessions.size());
  }
  return figures;
}

Figures measure(Options options) {
  const auto started = Clock::now();
  std::unique_ptr<Transport> transport;
  if (options.command.empty()) {
    transport = HttpTransport::connect(options.endpoint, std::max(options.in_flight, 1UL), options.stateless);
  } else {
    auto child = StdioTransport::spawn(options.command);
    options.pid = child->pid();
    transport = std::move(child);
  }
  Client client{*transport, options.stateless};
  client.greet();
  const Seconds start_up = Clock::now() - started;

  // A full list shows that every server behind the relay is up.
  client.run(find_workload("list", options.prefix, options.tools));
  auto figures = options.in_flight > 0 ? measure_calls(client, options) : measure_idle(options);
  figures["startMs"] = start_up.count() * 1e3;
  transport->finish();
  return figures;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::Options options;
  CLI::App app{"Loads bench-echo through a relay, checks every reply, and reports what the relay used."};
  auto* command =
      app.add_option("command", options.command, "After --: the relay to start and speak stdio to");
  auto* port =
      app.add_option("--port", options.endpoint.port, "The relay's HTTP port on loopback")->excludes(command);
  port->needs(app.add_option("--pid", options.pid, "The process behind that port"));
  app.add_flag("--tls", options.endpoint.tls, "Speak HTTPS");
  app.add_option("--token", options.endpoint.token, "A bearer token");
  app.add_flag("--stateless", options.stateless, "Speak 2026-07-28, in place of 2025-11-25");
  app.add_option("--workload", options.workload,
                 "small, large, escapes, numbers, progress, list or resource");
  app.add_option("--prefix", options.prefix, "What the relay puts before the names of tools");
  app.add_option("--tools", options.tools, "How many tools the relay must list");
  app.add_option("--in-flight", options.in_flight,
                 "Calls at once, on HTTP a connection each; 0 to stay idle");
  app.add_option("--sessions", options.sessions, "While idle, hold this many GET streams")->needs(port);
  app.add_option("--warm-up", options.warm_up, "Seconds before measuring");
  app.add_option("--seconds", options.seconds, "Seconds to measure");
  CLI11_PARSE(app, argc, argv);
  if (!*command && !*port) return app.exit(CLI::RequiredError{"A command or --port"});

  std::signal(SIGPIPE, SIG_IGN);
  std::vector<std::string> members;
  for (const auto& [name, value] : bench::measure(options))
    members.push_back(fmt::format(R"("{}":{:.3f})", name, value));
  fmt::print("{{{}}}\n", fmt::join(members, ","));
} catch (const std::exception& error) {
  std::cerr << "bench-load: " << error.what() << '\n';
  return 1;
}
