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

// Redis drops a subscriber that has 32 MB unread, and with it all that replica's news.
constexpr std::size_t small_news = 2048;
constexpr std::size_t news_in_a_second = 4 << 20;

// A listener may make others go.
auto weakly(auto first, auto last) {
  std::vector<std::weak_ptr<Cluster::Listener>> listeners;
  for (; first != last; ++first) listeners.emplace_back(first->second);
  return listeners;
}

}  // namespace

Cluster::Cluster(rpc::Loop& loop, ClusterSettings given, OnChange on_change)
    : settings{std::move(given)},
      replica{rpc::unguessable_id()},
      channel_{key("news", settings.database)},  // channels are common to all databases
      on_change_{std::move(on_change)},
      next_slice_{loop, [this] { tell_of_return(); }},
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

bool Cluster::tell(const std::string& topic, std::string_view news, OnReply on_told) {
  if (news.size() > small_news) {
    const rpc::Duration second = std::chrono::seconds{1};
    const auto now = rpc::Clock::now();
    const auto paid_at =
        std::max(news_paid_at_, now) + second * std::ssize(news) / std::int64_t{news_in_a_second};
    if (paid_at > now + second) return false;
    news_paid_at_ = paid_at;
  }
  // The lifetime keeps it from being played again later, and allows for clocks that differ.
  const auto sealed =
      sealer.seal(fmt::format("{}{} {}", replica, topic, news), channel_, std::chrono::hours{1});
  commands_.send({"PUBLISH", channel_, sealed}, std::move(on_told));
  return !is_down();
}

void Cluster::on_message(const std::string& sealed) {
  const auto message = sealer.open(sealed, channel_);
  if (!message || message->starts_with(replica)) return;
  const auto space = message->find(' ');
  const auto [first, last] = listeners_.equal_range(message->substr(replica.size(), space - replica.size()));
  for (const auto& weak : weakly(first, last)) {
    if (const auto listener = weak.lock()) listener->on_news(message->substr(space + 1));
  }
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
  if (!is_back) return;
  unaware_of_return_ = weakly(listeners_.begin(), listeners_.end());
  tell_of_return();
}

// Each stores all that it holds, and calls must go on meanwhile.
void Cluster::tell_of_return() {
  constexpr int slice = 100;
  for (int count = 0; count < slice && !unaware_of_return_.empty(); ++count) {
    const auto listener = unaware_of_return_.back().lock();
    unaware_of_return_.pop_back();
    if (listener) listener->on_return();
  }
  if (!unaware_of_return_.empty()) next_slice_.in(std::chrono::milliseconds{2});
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
