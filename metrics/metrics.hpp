// What the gateway counts.
//
// Counting is plain arithmetic on the loop. A report copies the numbers there, and does the slow part,
// reading /proc and writing text, on another thread.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "metrics/labels.hpp"
#include "protocol/methods.hpp"
#include "rpc/loop.hpp"

namespace metrics {

// Bounds are seconds, in steps of 1, 2.5 and 5.
inline constexpr std::array request_bounds{0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01,
                                           0.025,  0.05,    0.1,    0.25,  0.5,    1.0,   2.5,
                                           5.0,    10.0,    25.0,   50.0,  100.0,  250.0, 500.0};
inline constexpr std::array own_time_bounds{1e-6, 2.5e-6, 5e-6,   1e-5, 2.5e-5, 5e-5,  1e-4, 2.5e-4,
                                            5e-4, 1e-3,   2.5e-3, 5e-3, 0.01,   0.025, 0.05, 0.1};

template <const auto& Bounds>
struct Histogram {
  static constexpr const auto& bounds = Bounds;

  void observe(rpc::Duration duration) {
    const auto seconds = std::chrono::duration<double>{duration}.count();
    sum += seconds;
    ++counts[std::ranges::lower_bound(bounds, seconds) - bounds.begin()];
  }

  std::array<std::uint64_t, bounds.size() + 1> counts{};
  double sum = 0;
};

using Durations = Histogram<request_bounds>;

// The durations of one method on one server and tool.
class Series {
 public:
  void observe(Outcome outcome, rpc::Duration duration) {
    auto& histogram = by_outcome_[static_cast<std::size_t>(outcome)];
    if (!histogram) histogram = std::make_unique<Durations>();
    histogram->observe(duration);
  }

 private:
  friend class Metrics;
  std::array<std::unique_ptr<Durations>, outcome_names.size()> by_outcome_;
};

struct ServerMetrics {
  void count(Cause cause) { ++errors[static_cast<std::size_t>(cause)]; }
  void count(Restart reason) { ++restarts[static_cast<std::size_t>(reason)]; }
  std::int64_t& instances_in(State state) { return instances[static_cast<std::size_t>(state)]; }

  int configured = 0;  // 0 once a reload has removed it
  std::int64_t in_flight = 0;
  std::int64_t failing_instances = 0;
  std::array<std::int64_t, state_names.size()> instances{};
  std::array<std::uint64_t, cause_names.size()> errors{};
  std::array<std::uint64_t, restart_names.size()> restarts{};
  std::uint64_t request_bytes = 0;
  std::uint64_t reply_bytes = 0;
  Histogram<own_time_bounds> own_time;
  rpc::Duration start_time{};
  std::string last_error;

  std::set<pid_t> keepers;
  double ended_cpu_seconds = 0;  // of trees that are gone
  // As of the last report. A counter must not fall while a tree is being reaped.
  double cpu_seconds = 0;
  std::uint64_t resident_bytes = 0;
};

// The gateway's own numbers.
struct Totals {
  int slot = 0;
  std::int64_t sessions = 0;
  std::uint64_t reloads = 0;
  std::uint64_t failed_reloads = 0;
  std::uint64_t dropped_spans = 0;
  std::optional<bool> is_redis_up;                                        // in a cluster
  std::map<std::pair<std::string, std::string>, std::uint64_t> refusals;  // by server and rule
};

using SeriesKey = std::tuple<protocol::Method, std::string, std::string>;

struct Snapshot {
  struct Calls {
    SeriesKey key;
    Outcome outcome;
    Durations durations;
  };

  // These are in report.cpp.
  void measure_processes();
  std::string as_prometheus() const;
  // A JSON array, for `status` and the status page.
  std::string as_json() const;

  Totals totals;
  std::map<std::string, ServerMetrics> servers;
  std::vector<Calls> calls{};
};

class Metrics : public Totals {
 public:
  enum class Format : std::uint8_t { prometheus, json };
  using OnText = std::function<void(const std::string&)>;

  explicit Metrics(rpc::Loop& loop) : loop_{loop} {}

  // What these return lives as long as the Metrics. No name may come from a caller.
  ServerMetrics& server(const std::string& name) { return servers_[name]; }
  Series& series(protocol::Method method, const std::string& server, const std::string& tool);
  void count_refusal(const std::string& server, std::string_view rule);

  // Those who ask while a report is under way share its text.
  void report(Format format, OnText on_text);

 private:
  rpc::Loop& loop_;
  std::map<std::string, ServerMetrics> servers_;
  std::map<SeriesKey, Series> series_;
  std::map<Format, std::vector<OnText>> readers_;
  rpc::Guard guard_;
};

// Joins the Prometheus texts of several gateways, since each family may stand only once.
std::string merge_expositions(const std::vector<std::string>& texts);

}  // namespace metrics
