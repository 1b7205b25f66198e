// What the gateway counts, and its text for Prometheus.
//
// Counting is plain arithmetic on the loop. A scrape copies the numbers there, and does the slow part,
// reading /proc and writing text, on another thread.
#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "metrics/labels.hpp"
#include "protocol/methods.hpp"
#include "rpc/loop.hpp"

namespace metrics {

// Seconds, in steps of 1, 2.5 and 5.
inline constexpr std::array bucket_bounds{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                          0.025,  0.05,    0.1,    0.25,  0.5,    1.0,   2.5,
                                          5.0,    10.0,    25.0,   50.0,  100.0,  250.0, 500.0};

struct Histogram {
  std::array<std::uint64_t, bucket_bounds.size() + 1> counts{};
  double sum = 0;

  void observe(rpc::Duration duration);
};

// The durations of one method on one server and tool.
class Series {
 public:
  void observe(Outcome outcome, rpc::Duration duration) {
    auto& histogram = by_outcome_[static_cast<std::size_t>(outcome)];
    if (!histogram) histogram = std::make_unique<Histogram>();
    histogram->observe(duration);
  }

 private:
  friend class Metrics;
  std::array<std::unique_ptr<Histogram>, outcome_names.size()> by_outcome_;
};

struct ServerMetrics {
  void count(Cause cause) { ++errors[static_cast<std::size_t>(cause)]; }
  void count(Restart reason) { ++restarts[static_cast<std::size_t>(reason)]; }
  std::int64_t& instances_in(State state) { return instances[static_cast<std::size_t>(state)]; }

  std::int64_t in_flight = 0;
  std::int64_t failing_instances = 0;
  std::array<std::int64_t, state_names.size()> instances{};
  std::array<std::uint64_t, cause_names.size()> errors{};
  std::array<std::uint64_t, restart_names.size()> restarts{};
  std::set<pid_t> keepers;
  double ended_cpu_seconds = 0;     // of trees that are gone
  double reported_cpu_seconds = 0;  // a counter must not fall while a tree is being reaped
};

class Metrics {
 public:
  explicit Metrics(rpc::Loop& loop) : loop_{loop} {}

  void set_slot(int slot) { slot_ = slot; }

  // What these return lives as long as the Metrics. Neither name may come from a caller.
  ServerMetrics& server(const std::string& name) { return servers_[name]; }
  Series& series(protocol::Method method, const std::string& server, const std::string& tool);

  // Those who ask while a scrape is under way share its text.
  void scrape(std::function<void(const std::string&)> on_text);

 private:
  using Key = std::tuple<protocol::Method, std::string, std::string>;
  struct Snapshot;

  rpc::Loop& loop_;
  int slot_ = 0;
  std::map<std::string, ServerMetrics> servers_;
  std::map<Key, Series> series_;
  std::vector<std::function<void(const std::string&)>> scrapers_;
  rpc::Guard guard_;
};

}  // namespace metrics
