#include "store/cluster.hpp"

#include <fmt/format.h>

#include <ranges>
#include <stdexcept>
#include <utility>

#include "rpc/crypto.hpp"

namespace store {
namespace {

constexpr int format_version = 1;
constexpr std::string_view prelude =
    "local key, time = KEYS[1], redis.call('TIME') local now = time[1] * 1000 + time[2] / 1000 ";

// A listener may make others go.
template <class Iterator>
void for_each_listener(Iterator first, Iterator last, const auto& visit) {
  std::vector<std::weak_ptr<Cluster::Listener>> listeners;
  for (; first != last; ++first) listeners.emplace_back(first->second);
  for (const auto& weak : listeners) {
    if (const auto listener = weak.lock()) visit(*listener);
  }
}

}  // namespace

Cluster::Cluster(rpc::Loop& loop, ClusterSettings given, OnChange on_change)
    : settings{std::move(given)},
      replica{rpc::unguessable_id()},
      channel_{key("news", settings.database)},  // channels are common to all databases
      on_change_{std::move(on_change)},
      // A Redis that is full or read-only answers PING, and is of no use.
      commands_{loop, settings, {{"SET", key("probe", ""), "", "PX", "1"}, [this] { this->on_change(); }}} {
  if (!on_change_) return;
  news_.emplace(loop, settings,
                Redis::Role{{"SUBSCRIBE", channel_},
                            [this] { this->on_change(); },
                            [this](const std::string& sealed) { on_message(sealed); }});
}

std::string Cluster::key(std::string_view kind, std::string_view name) const {
  return fmt::format("mcp-gateway:{}:{}:{}", format_version, kind, sealer.digest(name));
}

void Cluster::run(std::string_view script, const std::string& key, const Words& arguments, OnReply on_reply) {
  Words command{"EVAL", std::string{prelude}.append(script), "1", key};
  command.insert(command.end(), arguments.begin(), arguments.end());
  commands_.send(command, std::move(on_reply));
}

void Cluster::tell(const std::string& topic, std::string_view news, OnReply on_told) {
  // The lifetime keeps it from being played again later, and allows for clocks that differ.
  const auto sealed =
      sealer.seal(fmt::format("{}{} {}", replica, topic, news), channel_, std::chrono::hours{1});
  commands_.send({"PUBLISH", channel_, sealed}, std::move(on_told));
}

void Cluster::on_message(const std::string& sealed) {
  const auto message = sealer.open(sealed, channel_);
  if (!message || message->starts_with(replica)) return;
  const auto space = message->find(' ');
  const auto [first, last] = listeners_.equal_range(message->substr(replica.size(), space - replica.size()));
  for_each_listener(first, last,
                    [&](const Listener& listener) { listener.on_news(message->substr(space + 1)); });
}

std::shared_ptr<void> Cluster::listen(const std::string& topic, Listener listener) {
  const auto entry = listeners_.emplace(topic, std::make_shared<Listener>(std::move(listener)));
  return {nullptr, [this, entry](void* /*nothing*/) { listeners_.erase(entry); }};
}

void Cluster::on_change() {
  if (!news_) return;
  const auto& why = is_down() ? trouble() : news_->trouble();
  const bool is_up = commands_.is_up() && news_->is_up();
  if ((!is_up && why.empty()) || was_up_ == is_up) return;
  const bool is_back = std::exchange(was_up_, is_up) == false;
  on_change_(why);
  if (is_back)
    for_each_listener(listeners_.begin(), listeners_.end(), [](const Listener& each) { each.on_return(); });
}

Reply ask_cluster(const ClusterSettings& settings, const std::function<void(Cluster&, const OnReply&)>& ask) {
  rpc::Loop loop;
  Cluster cluster{loop, settings, nullptr};
  std::optional<Reply> answer;
  ask(cluster, [&](const Reply* reply) {
    if (reply != nullptr) answer = *reply;
  });
  loop.run_while([&] { return !answer && !cluster.is_down(); });
  if (!answer)
    throw std::runtime_error{
        fmt::format("Redis at {} cannot be used: {}", settings.redis.text(), cluster.trouble())};
  return *answer;
}

}  // namespace store
