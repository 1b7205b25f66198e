// `serve`: wires a front and the metrics address to the core, and runs until told to stop.
#include <csignal>

#include "app/commands.hpp"
#include "front/http_front.hpp"
#include "front/monitor.hpp"
#include "front/stdio_front.hpp"
#include "metrics/log.hpp"

namespace app {
namespace {

void run(gateway::Gateway& gateway, const std::function<bool()>& is_ready, const rpc::Task& on_stop_signal) {
  auto& loop = gateway.loop();
  const rpc::Guard guard;
  for (const int signal : {SIGTERM, SIGINT, SIGHUP}) loop.on_signal(signal, guard(on_stop_signal));
  std::optional<front::Monitor> monitor;
  if (const auto& address = gateway.config().metrics)
    monitor.emplace(loop, gateway.metrics(), *address, is_ready);
  gateway.start_eagerly();
  loop.run();
}

void serve_stdio(gateway::Gateway& gateway) {
  front::StdioFront front{gateway, [&] { gateway.loop().stop(); }};
  run(gateway, [&] { return front.is_ready(); }, [&] { front.stop(); });
}

void serve_http(gateway::Gateway& gateway, const std::string& given) try {
  const auto address = given.empty() ? gateway.config().http.listen : rpc::Address::parse(given);
  if (!address)
    throw config::Error{fmt::format("--http takes PORT or HOST:PORT, and \"{}\" is neither.", given)};
  front::HttpFront front{gateway, *address};
  logging::info("MCP is listening on {}", front.url());
  run(
      gateway, [&] { return front.is_ready(); },
      [&] {
        if (!front.is_ready()) {
          front.hurry();
          return;
        }
        logging::info("Stopping once the calls in flight have ended. Signal again to stop at once");
        front.drain([&] { gateway.loop().stop(); });
      });
} catch (const rpc::CannotListen& error) {
  throw std::runtime_error{error.explain() + ". Choose another address with --http or http.listen."};
}

}  // namespace

ExitStatus serve(const Options& options) {
  auto config = load_config(options);
  logging::set_level(static_cast<logging::Level>(config.log_level));
  if (config.servers.empty())
    logging::warning("{} has no servers that are enabled here", config.file.string());
  rpc::Loop loop;
  gateway::Gateway gateway{loop, std::move(config)};
  if (options.http) {
    serve_http(gateway, *options.http);
  } else {
    serve_stdio(gateway);
  }
  return done;
}

}  // namespace app
