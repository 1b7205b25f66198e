// What all servers share.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <set>

#include "config/config.hpp"
#include "metrics/metrics.hpp"
#include "os/keepers.hpp"
#include "rpc/file_watch.hpp"
#include "store/cache.hpp"
#include "store/cluster.hpp"
#include "upstream/link.hpp"

namespace upstream {

class Credentials;
class Instance;

class Context {
 public:
  Context(rpc::Loop& loop, metrics::Metrics& metrics, const config::Config& config);
  ~Context();

  // Keeps a link until it has closed, which may be after its instance has gone.
  void close(std::unique_ptr<Link> link, rpc::Task then);
  // Runs the task once no link is closing and no child is left.
  void when_all_gone(rpc::Task task);

  // That task also waits for as long as this is kept.
  std::shared_ptr<void> postpone_end();

  // Whether one more instance may run. At the limit, one that nobody uses is stopped to make room.
  bool admit(Instance& instance);
  void dismiss(Instance& instance) { admitted_.erase(&instance); }
  // Starting a program holds up the loop, so clients are heard between one start and the next.
  void start_in_turn(rpc::Task start);
  // Stops every instance, and admits no more.
  void stop_all();
  bool is_stopping() const { return stopped_; }

  // One watch on the stored logins serves all servers.
  void watch_logins(Credentials& credentials);
  void unwatch_logins(Credentials& credentials) { credentials_.erase(&credentials); }
  void take_up_logins();

  rpc::Loop& loop;
  metrics::Metrics& metrics;
  config::Limits limits;
  std::string ancestors;                                          // for config::ancestors_variable
  std::function<std::string(const auth::Account&)> connect_link;  // where a user can log in, if anywhere
  std::optional<store::Cluster> cluster;
  os::Keepers keepers;
  store::Cache catalogues;

 private:
  void check_all_gone();
  void start_next();

  std::set<Credentials*> credentials_;
  std::optional<rpc::FileWatch> logins_;
  std::list<std::unique_ptr<Link>> closing_;
  std::set<Instance*> admitted_;
  std::deque<rpc::Task> starts_;
  rpc::Timer next_start_{loop, [this] { start_next(); }};
  rpc::Task on_all_gone_;
  int postponements_ = 0;
  bool stopped_ = false;
  rpc::Guard guard_;
};

}  // namespace upstream
