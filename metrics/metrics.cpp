#include "metrics/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "os/processes.hpp"

namespace metrics {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

// A server that keeps inventing tools must not grow the table for ever.
constexpr std::size_t most_series = 50'000;
constexpr std::size_t longest_tool_label = 128;

class Family {
 public:
  Family(std::string_view name, MetricType type, std::string help, int slot)
      : family_{"mcp_gateway_" + std::string{name}, std::move(help), type, {}}, slot_{std::to_string(slot)} {}

  void add(Labels labels, auto value) {
    auto& metric = next(std::move(labels));
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  // One sample for each value of a fixed list, so that the first event already shows as a rise.
  void add_each(const std::string& server, const std::string& label, const auto& names, const auto& values) {
    for (std::size_t index = 0; index < names.size(); ++index) {
      add({{"server", server}, {label, std::string{names[index]}}}, values[index]);
    }
  }

  void add_histogram(Labels labels, const Histogram& histogram) {
    auto& sample = next(std::move(labels)).histogram;
    sample.sample_sum = histogram.sum;
    for (std::size_t index = 0; index < histogram.counts.size(); ++index) {
      sample.sample_count += histogram.counts[index];
      const auto bound =
          index < bucket_bounds.size() ? bucket_bounds[index] : std::numeric_limits<double>::infinity();
      sample.bucket.push_back({sample.sample_count, bound});
    }
  }

  MetricFamily take() { return std::move(family_); }

 private:
  ClientMetric& next(Labels labels) {
    labels.push_back({"slot", slot_});
    auto& metric = family_.metric.emplace_back();
    metric.label = std::move(labels);
    return metric;
  }

  MetricFamily family_;
  std::string slot_;
};

}  // namespace

struct Metrics::Snapshot {
  struct Durations {
    Key key;
    Outcome outcome;
    Histogram histogram;
  };

  void render();

  int slot;
  std::map<std::string, ServerMetrics> servers;
  std::vector<Durations> durations{};
  std::string text{};
};

void Metrics::Snapshot::render() {
  Family duration{"request_duration_seconds", MetricType::Histogram, "Time from a request to its end.", slot};
  Family errors{"errors_total", MetricType::Counter, "Calls that ended without the server's answer.", slot};
  Family in_flight{"requests_in_flight", MetricType::Gauge, "Calls that wait for the server.", slot};
  Family up{"upstream_up", MetricType::Gauge, "0 while an instance of the server is failing.", slot};
  Family instances{"upstream_instances", MetricType::Gauge, "Children or upstream sessions.", slot};
  Family restarts{"upstream_restarts_total", MetricType::Counter, "Failures that led to a restart.", slot};
  Family cpu{"upstream_cpu_seconds_total", MetricType::Counter, "CPU time of the server's process trees.",
             slot};
  Family memory{"upstream_memory_bytes", MetricType::Gauge, "Resident memory of the server's process trees.",
                slot};

  for (const auto& [key, outcome, histogram] : durations) {
    const auto& [method, server, tool] = key;
    duration.add_histogram({{"method", std::string{name_of(method)}},
                            {"server", server},
                            {"tool", tool},
                            {"outcome", std::string{name_of(outcome)}}},
                           histogram);
  }
  const os::ProcessTable processes;
  for (auto& [name, server] : servers) {
    auto cpu_seconds = server.ended_cpu_seconds;
    std::uint64_t resident_bytes = 0;
    for (const auto keeper : server.keepers) {
      cpu_seconds += os::read_process(keeper).value_or(os::Process{}).cpu_seconds;
      for (const auto& process : processes.descendants_of(keeper)) {
        cpu_seconds += process.cpu_seconds;
        resident_bytes += process.resident_bytes;
      }
    }
    server.reported_cpu_seconds = std::max(server.reported_cpu_seconds, cpu_seconds);
    errors.add_each(name, "cause", cause_names, server.errors);
    in_flight.add({{"server", name}}, server.in_flight);
    up.add({{"server", name}}, server.failing_instances == 0 ? 1 : 0);
    instances.add_each(name, "state", state_names, server.instances);
    restarts.add_each(name, "reason", restart_names, server.restarts);
    cpu.add({{"server", name}}, server.reported_cpu_seconds);
    memory.add({{"server", name}}, resident_bytes);
  }

  std::vector<MetricFamily> families;
  for (auto* family : {&duration, &errors, &in_flight, &up, &instances, &restarts, &cpu, &memory}) {
    families.push_back(family->take());
  }
  text = prometheus::TextSerializer{}.Serialize(families);
}

void Histogram::observe(rpc::Duration duration) {
  const auto seconds = std::chrono::duration<double>{duration}.count();
  sum += seconds;
  ++counts[std::ranges::lower_bound(bucket_bounds, seconds) - bucket_bounds.begin()];
}

Series& Metrics::series(protocol::Method method, const std::string& server, const std::string& tool) {
  Key key{method, server, tool};
  // A byte of 0xFF marks a name that is not Unicode, which would spoil the whole scrape.
  const bool is_fit = tool.size() <= longest_tool_label && !tool.starts_with('\xFF');
  if (!is_fit || (series_.size() >= most_series && !series_.contains(key))) std::get<2>(key) = "(other)";
  return series_[key];
}

void Metrics::scrape(std::function<void(const std::string&)> on_text) {
  scrapers_.push_back(std::move(on_text));
  if (scrapers_.size() > 1) return;

  auto snapshot = std::make_shared<Snapshot>(Snapshot{slot_, servers_});
  for (const auto& [key, series] : series_) {
    for (std::size_t outcome = 0; outcome < series.by_outcome_.size(); ++outcome) {
      const auto& histogram = series.by_outcome_[outcome];
      if (histogram) snapshot->durations.push_back({key, static_cast<Outcome>(outcome), *histogram});
    }
  }
  loop_.offload([snapshot] { snapshot->render(); }, guard_([this, snapshot] {
                  for (const auto& [name, server] : snapshot->servers) {
                    servers_[name].reported_cpu_seconds = server.reported_cpu_seconds;
                  }
                  for (const auto& scraper : std::exchange(scrapers_, {})) scraper(snapshot->text);
                  loop_.tidy_soon();
                }));
}

}  // namespace metrics
