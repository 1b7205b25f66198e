#include "manage/trial.hpp"

#include <fmt/ranges.h>

#include <numeric>

#include "manage/terminal.hpp"
#include "metrics/log.hpp"

namespace manage {
namespace {

using namespace std::chrono_literals;
using gateway::Seat;

constexpr auto time_between_looks = 500ms;
// A server may open a port of its own a little before it turns to its stdin.
constexpr int looks_before_concluding = 6;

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

class Collector final : public gateway::Reply {
 public:
  explicit Collector(std::optional<protocol::OwnedMessage>& reply) : reply_{reply} {}
  void finish(const protocol::Message& /*reply*/, protocol::Splice& text) override {
    reply_.emplace(text.str());
  }

 private:
  std::optional<protocol::OwnedMessage>& reply_;
};

}  // namespace

Trial::Trial(config::Config config, const std::optional<std::string>& profile, std::string_view capabilities)
    : gateway_{loop_, patient(std::move(config)), profile},
      session_{gateway_, gateway_.client(""), gateway::Session::Kind::sole},
      caller_{std::make_shared<const protocol::Peer>(protocol::Json{capabilities}, protocol::Json{}, true)} {
  session_.introduce(caller_.peer);
}

Trial::~Trial() {
  gateway_.stop([this] { loop_.stop(); });
  loop_.run();
}

void Trial::start_all() {
  std::vector<Seat> awaited(session_.seats());
  std::iota(awaited.begin(), awaited.end(), 0);
  std::map<Seat, int> looks;
  ProgressLine progress;
  rpc::Timer look{
      loop_, [&] {
        std::vector<std::string_view> names;
        for (const auto seat : awaited) {
          const auto& instance = *session_.find_instance(seat);
          names.emplace_back(instance.server().name);
          const auto why = instance.explain_silence();
          if (why.find("url = ") != std::string::npos && ++looks[seat] == looks_before_concluding) {
            given_up_[seat] = "does not answer. " + why;
          }
        }
        progress.show(fmt::format("Waiting for {}", fmt::join(names, ", ")));
        look.in(time_between_looks);
      }};
  look.in(time_between_looks);
  loop_.run_while([&] {
    std::erase_if(awaited, [&](Seat seat) {
      auto& instance = *session_.instance(seat);
      const bool is_coming =
          instance.await_listing(upstream::Instance::Need::fresh_listing) > rpc::Clock::now();
      // It would only be started again and again, and its last words lost.
      if (instance.failure() != nullptr) given_up_[seat] = instance.failure()->text;
      if (given_up_.contains(seat)) instance.stop();
      return !is_coming || given_up_.contains(seat);
    });
    return !awaited.empty();
  });
}

protocol::OwnedMessage Trial::request(protocol::Method method, std::string_view params) {
  std::optional<protocol::OwnedMessage> reply;
  session_.call(protocol::OwnedMessage{protocol::request(protocol::any_id, method, params)}, caller_,
                std::make_unique<Collector>(reply));
  loop_.run_while([&] { return !reply; });
  return std::move(*reply);
}

std::string Trial::trouble(Seat seat) const {
  const auto& instance = *session_.find_instance(seat);
  if (given_up_.contains(seat)) return logging::without_secrets(given_up_.at(seat));
  if (instance.failure() == nullptr && (instance.has_listed() || !instance.has_run())) return {};
  const auto& last_error = instance.server().metrics.last_error;
  return last_error.empty() ? "did not list its tools" : last_error;
}

bool Trial::complain_of_trouble() const {
  bool any = false;
  for (Seat seat = 0; seat < session_.seats(); ++seat) {
    const auto& server = session_.find_instance(seat)->server();
    const auto why = trouble(seat);
    if (why.empty()) continue;
    any = true;
    complain(fmt::format("Server \"{}\" {}.", server.name, why));
    for (const auto& line : server.last_words->lines) complain(fmt::format("[{}] {}", server.name, line));
  }
  return any;
}

}  // namespace manage
