// What replicas share through Redis: keys whose names tell nothing, scripts that change them, and news.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "store/redis.hpp"
#include "store/sealer.hpp"

namespace store {

class Cluster {
 public:
  // Told why Redis cannot be used, and with an empty text that it can.
  using OnChange = std::function<void(const std::string& trouble)>;

  struct Listener {
    std::function<void(const std::string&)> on_news;
    rpc::Task on_return;  // Redis is back. News may have been missed, and keys lost
  };

  // Without `on_change` it hears no news.
  Cluster(rpc::Loop& loop, ClusterSettings settings, OnChange on_change);

  // `kind` stays readable, for whoever looks after Redis.
  std::string key(std::string_view kind, std::string_view name) const;
  // Runs a Lua script, in which `key` is the key and `now` is Redis's own time in milliseconds.
  void run(std::string_view script, const std::string& key, const Words& arguments,
           OnReply on_reply = nullptr);

  // Reaches those who listen to the topic in the other replicas, at most once. Returns false if Redis is
  // down, or there has been too much large news: 4 MiB may come at once, and as much each second.
  bool tell(const std::string& topic, std::string_view news, OnReply on_told = nullptr);
  // It listens for as long as the result is kept, which must not outlive the cluster.
  [[nodiscard]] std::shared_ptr<void> listen(const std::string& topic, Listener listener);

  bool is_down() const { return !commands_.trouble().empty(); }
  const std::string& trouble() const { return commands_.trouble(); }

  const ClusterSettings settings;
  const Sealer sealer{settings.secret};
  const std::string replica;  // tells this one from the others

 private:
  using Listeners = std::multimap<std::string, std::shared_ptr<Listener>>;

  void on_change();
  void tell_of_return();
  void on_message(const std::string& sealed);

  std::string channel_;
  OnChange on_change_;
  std::optional<bool> was_up_;
  Listeners listeners_;
  std::vector<std::weak_ptr<Listener>> unaware_of_return_;
  rpc::Timer next_slice_;
  rpc::TimePoint news_paid_at_;
  Redis commands_;
  std::optional<Redis> news_;
};

// For work off the loop: the same client on a loop of its own, until `ask` has had its reply. Throws
// std::runtime_error if that is null.
Reply ask_cluster(const ClusterSettings& settings, const std::function<void(Cluster&, const OnReply&)>& ask);

}  // namespace store
