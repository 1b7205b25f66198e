// `serve`: wires a front, the metrics address and reloading to the core, and runs until told to stop.
#include <csignal>

#include "app/commands.hpp"
#include "front/http_front.hpp"
#include "front/monitor.hpp"
#include "front/stdio_front.hpp"
#include "metrics/log.hpp"

namespace app {
namespace {

using namespace std::chrono_literals;

constexpr auto time_for_save_to_settle = 100ms;

// What differs between the fronts.
struct Front {
  std::string name;
  std::function<bool()> is_ready;
  rpc::Task on_stop_signal;
  std::function<void(config::Config)> reload;
};

void set_up_log(const config::Config& config) {
  logging::set_level(static_cast<logging::Level>(config.log_level));
  logging::set_json(config.log_format == config::LogFormat::json);
}

class Service {
 public:
  Service(gateway::Gateway& gateway, Front front)
      : gateway_{gateway},
        front_{std::move(front)},
        presence_{gateway, front_.name},
        sources_{gateway.loop(), time_for_save_to_settle, [this] { reload(); },
                 [](const std::string& error) {
                   logging::warning("The config is reloaded only on SIGHUP: {}", error);
                 }} {
    for (const int signal : {SIGTERM, SIGINT})
      gateway.loop().on_signal(signal, guard_(front_.on_stop_signal));
    gateway.loop().on_signal(SIGHUP, guard_([this] { reload(); }));
    follow_config();
    if (front_.name != "stdio") logging::info("MCP is listening on {}", front_.name);
    gateway.start_eagerly();
  }

 private:
  void follow_config() {
    const auto& config = gateway_.config();
    set_up_log(config);
    sources_.watch(config.sources);
    if (monitor_ && monitor_->address() != config.metrics) monitor_.reset();
    if (!monitor_ && config.metrics) monitor_.emplace(gateway_, presence_, *config.metrics, front_.is_ready);
  }

  void reload() try {
    if (!front_.is_ready()) return;
    const auto file = gateway_.config().file;
    std::error_code absent;
    if (std::filesystem::file_size(file, absent) == 0) throw config::Error{file.string() + " is empty."};
    front_.reload(config::load(file));
    follow_config();
    ++gateway_.metrics().reloads;
    logging::info("Reloaded {}", file.string());
  } catch (const config::Error& error) {
    ++gateway_.metrics().failed_reloads;
    logging::error("The config stays as it was: {}", error.what());
  }

  gateway::Gateway& gateway_;
  Front front_;
  front::Presence presence_;
  std::optional<front::Monitor> monitor_;
  rpc::FileWatch sources_;
  rpc::Guard guard_;
};

void serve_stdio(gateway::Gateway& gateway) {
  front::StdioFront front{gateway, [&] { gateway.loop().stop(); }};
  const Service service{gateway,
                        {"stdio", [&] { return front.is_ready(); }, [&] { front.stop(); },
                         [&](config::Config config) { gateway.reload(std::move(config)); }}};
  gateway.loop().run();
}

void serve_http(gateway::Gateway& gateway, const Options& options) try {
  const auto address =
      options.http->empty() ? gateway.config().http.listen : rpc::Address::parse(*options.http);
  if (!address)
    throw config::Error{fmt::format("--http takes PORT or HOST:PORT, and \"{}\" is neither.", *options.http)};
  if (options.profile && gateway.config().tells_clients_apart()) {
    throw config::Error{
        "--profile is for callers without a token. Set `profile` for each of the [clients] instead."};
  }
  front::HttpFront front{gateway, *address, options.require_token};
  const auto on_stop_signal = [&] {
    if (!front.is_ready()) {
      front.hurry();
      return;
    }
    logging::info("Stopping once the calls in flight have ended. Signal again to stop at once");
    front.drain([&] { gateway.loop().stop(); });
  };
  const Service service{gateway,
                        {front.url(), [&] { return front.is_ready(); }, on_stop_signal,
                         [&](config::Config config) { front.reload(std::move(config)); }}};
  gateway.loop().run();
} catch (const rpc::CannotListen& error) {
  throw std::runtime_error{error.explain() + ". Choose another address with --http or http.listen."};
}

}  // namespace

ExitStatus serve(const Options& options) {
  auto config = load_config(options);
  set_up_log(config);
  if (config.servers.empty())
    logging::warning("{} has no servers that are enabled here", config.file.string());
  rpc::Loop loop;
  gateway::Gateway gateway{loop, std::move(config), options.profile};
  if (options.http) {
    serve_http(gateway, options);
  } else {
    serve_stdio(gateway);
  }
  return done;
}

}  // namespace app
