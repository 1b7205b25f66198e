#include "app/local_client.hpp"

#include <fmt/format.h>

#include "app/terminal.hpp"
#include "metrics/log.hpp"

namespace app {
namespace {

using namespace std::chrono_literals;

// A person at a terminal would rather wait for a slow server than get a list without it.
config::Config patient(config::Config config) {
  for (const auto& server : config.servers) {
    config.limits.first_list_wait =
        std::max(config.limits.first_list_wait, server.connection.start_timeout + 1s);
  }
  // What goes well is not worth a line here.
  logging::set_level(config.log_level == config::LogLevel::debug ? logging::Level::debug
                                                                 : logging::Level::error);
  return config;
}

}  // namespace

class LocalClient::Collector final : public front::Outlet {
 public:
  bool send(protocol::Splice& /*message*/) override { return false; }
  void finish(protocol::Splice& text, int /*status*/) override { reply.emplace(text.str()); }

  std::optional<protocol::OwnedMessage> reply;
};

LocalClient::LocalClient(config::Config config)
    : gateway_{loop_, patient(std::move(config))},
      session_{gateway_, gateway_.client(""), gateway::Session::Kind::sole},
      collector_{std::make_shared<Collector>()},
      era_{session_, collector_} {
  session_.introduce(std::make_shared<const protocol::Peer>(protocol::Json{}, protocol::Json{}, true));
}

LocalClient::~LocalClient() {
  gateway_.stop([this] { loop_.stop(); });
  loop_.run();
}

void LocalClient::start_all() {
  const auto is_awaited = [this] {
    bool awaited = false;
    for (gateway::Seat seat = 0; seat < session_.seats(); ++seat) {
      auto& instance = *session_.instance(seat);
      awaited |= instance.failure() == nullptr &&
                 instance.await_listing(upstream::Instance::Need::fresh_listing) > rpc::Clock::now();
    }
    return awaited;
  };
  loop_.run_while(is_awaited);
}

bool LocalClient::complain_of_failures() {
  bool any = false;
  for (gateway::Seat seat = 0; seat < session_.seats(); ++seat) {
    const auto& instance = *session_.instance(seat);
    const auto& server = instance.server();
    if (instance.failure() == nullptr && (instance.has_listed() || !instance.has_run())) continue;
    any = true;
    complain(
        fmt::format("Server \"{}\" {}.", server.name,
                    instance.failure() != nullptr ? instance.failure()->text : "did not list its tools"));
    for (const auto& line : server.last_words->lines) complain(fmt::format("[{}] {}", server.name, line));
  }
  return any;
}

protocol::OwnedMessage LocalClient::request(protocol::Method method, std::string_view params) {
  collector_->reply.reset();
  era_.receive(protocol::OwnedMessage{protocol::request(protocol::any_id, method, params)}, collector_);
  loop_.run_while([this] { return !collector_->reply; });
  return std::move(*collector_->reply);
}

}  // namespace app
