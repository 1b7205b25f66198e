// Turns a snapshot into text. All of this runs off the loop.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <deque>
#include <limits>
#include <numeric>

#include "metrics/metrics.hpp"
#include "os/processes.hpp"
#include "os/self.hpp"
#include "protocol/compose.hpp"

namespace metrics {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

class Family {
 public:
  Family(prometheus::MetricFamily& family, int slot) : family_{family}, slot_{std::to_string(slot)} {}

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

  void add_histogram(Labels labels, const auto& histogram) {
    auto& sample = next(std::move(labels)).histogram;
    sample.sample_sum = histogram.sum;
    for (std::size_t index = 0; index < histogram.counts.size(); ++index) {
      sample.sample_count += histogram.counts[index];
      const auto bound =
          index < histogram.bounds.size() ? histogram.bounds[index] : std::numeric_limits<double>::infinity();
      sample.bucket.push_back({sample.sample_count, bound});
    }
  }

 private:
  ClientMetric& next(Labels labels) {
    labels.push_back({"slot", slot_});
    auto& metric = family_.metric.emplace_back();
    metric.label = std::move(labels);
    return metric;
  }

  prometheus::MetricFamily& family_;
  std::string slot_;
};

struct Exposition {
  Family family(const std::string& name, MetricType type, const char* help) {
    return {families.emplace_back(prometheus::MetricFamily{
                (name.starts_with("process_") ? "" : "mcp_gateway_") + name, help, type, {}}),
            slot};
  }
  Family gauge(const std::string& name, const char* help) { return family(name, MetricType::Gauge, help); }
  Family counter(const std::string& name, const char* help) {
    return family(name, MetricType::Counter, help);
  }

  int slot;
  std::deque<prometheus::MetricFamily> families{};
};

double seconds(rpc::Duration duration) { return std::chrono::duration<double>{duration}.count(); }

void add_servers(Exposition& out, const std::map<std::string, ServerMetrics>& servers) {
  auto own_time =
      out.family("overhead_seconds", MetricType::Histogram, "The gateway's own share of a call's time.");
  auto errors = out.counter("errors_total", "Calls that ended without the server's answer.");
  auto in_flight = out.gauge("requests_in_flight", "Calls that wait for the server.");
  auto bytes =
      out.counter("message_bytes_total", "Bytes of the requests sent to the server, and of its replies.");
  auto up = out.gauge("upstream_up", "0 while an instance of the server is failing.");
  auto instances = out.gauge("upstream_instances", "Children or upstream sessions.");
  auto restarts = out.counter("upstream_restarts_total", "Failures that led to a restart.");
  auto start = out.gauge("upstream_start_seconds", "How long the server last took to start.");
  auto cpu = out.counter("upstream_cpu_seconds_total", "CPU time of the server's process trees.");
  auto memory = out.gauge("upstream_memory_bytes", "Resident memory of the server's process trees.");
  for (const auto& [name, server] : servers) {
    own_time.add_histogram({{"server", name}}, server.own_time);
    errors.add_each(name, "cause", cause_names, server.errors);
    in_flight.add({{"server", name}}, server.in_flight);
    bytes.add_each(name, "direction", std::array{"request", "reply"},
                   std::array{server.request_bytes, server.reply_bytes});
    up.add({{"server", name}}, server.failing_instances == 0 ? 1 : 0);
    instances.add_each(name, "state", state_names, server.instances);
    restarts.add_each(name, "reason", restart_names, server.restarts);
    start.add({{"server", name}}, seconds(server.start_time));
    cpu.add({{"server", name}}, server.cpu_seconds);
    memory.add({{"server", name}}, server.resident_bytes);
  }
}

void add_totals(Exposition& out, const Totals& totals) {
  auto refusals = out.counter("refusals_total", "Requests that a rule or a limit refused.");
  for (const auto& [key, count] : totals.refusals)
    refusals.add({{"server", key.first}, {"rule", key.second}}, count);
  auto reloads = out.counter("reloads_total", "Reloads of the config.");
  reloads.add({{"result", "ok"}}, totals.reloads);
  reloads.add({{"result", "failed"}}, totals.failed_reloads);
  out.gauge("sessions", "Open sessions. All that a client sends without one counts as one.")
      .add({}, totals.sessions);
  out.counter("spans_dropped_total", "Spans that did not reach the collector.").add({}, totals.dropped_spans);
  if (totals.is_redis_up)
    out.gauge("redis_up", "0 while this replica cannot use the cluster's Redis.")
        .add({}, *totals.is_redis_up);
  out.gauge("build_info", "Always 1.").add({{"version", MCP_GATEWAY_VERSION}}, 1);

  static const auto self = os::read_process(::getpid()).value_or(os::Process{});
  static const auto started =
      std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now().time_since_epoch()) -
      self.age();
  out.counter("process_cpu_seconds_total", "CPU time of the gateway, without its children.")
      .add({}, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  out.gauge("process_resident_memory_bytes", "Resident memory of the gateway.")
      .add({}, os::read_process(self.id).value_or(self).resident_bytes);
  out.gauge("process_open_fds", "Open descriptors.").add({}, os::open_files(self.id).size());
  out.gauge("process_max_fds", "The limit on open descriptors.").add({}, os::descriptor_limit());
  out.gauge("process_start_time_seconds", "When the gateway started, since 1970.").add({}, started.count());
}

std::string_view state_of(const ServerMetrics& server) {
  if (server.failing_instances > 0) return "failing";
  for (const auto state : {State::running, State::starting}) {
    if (server.instances.at(static_cast<std::size_t>(state)) > 0) return name_of(state);
  }
  return "stopped";
}

// As Prometheus estimates it: evenly within the bucket.
std::string quantile(const Durations& durations, double share) {
  auto rank = share * static_cast<double>(std::reduce(durations.counts.begin(), durations.counts.end()));
  if (rank == 0) return "null";
  double lower = 0;
  for (std::size_t index = 0; index < request_bounds.size(); lower = request_bounds[index++]) {
    const auto count = static_cast<double>(durations.counts[index]);
    if (rank <= count) return fmt::format("{:.6f}", lower + (request_bounds[index] - lower) * rank / count);
    rank -= count;
  }
  return fmt::to_string(lower);
}

}  // namespace

void Snapshot::measure_processes() {
  const os::ProcessTable processes;
  for (auto& [name, server] : servers) {
    auto cpu_seconds = server.ended_cpu_seconds;
    for (const auto keeper : server.keepers) {
      cpu_seconds += os::read_process(keeper).value_or(os::Process{}).cpu_seconds;
      for (const auto& process : processes.descendants_of(keeper)) {
        cpu_seconds += process.cpu_seconds;
        server.resident_bytes += process.resident_bytes;
      }
    }
    server.cpu_seconds = std::max(server.cpu_seconds, cpu_seconds);
  }
}

std::string Snapshot::as_prometheus() const {
  Exposition out{totals.slot};
  auto durations =
      out.family("request_duration_seconds", MetricType::Histogram, "Time from a request to its end.");
  for (const auto& each : calls) {
    const auto& [method, server, tool] = each.key;
    durations.add_histogram({{"method", std::string{name_of(method)}},
                             {"server", server},
                             {"tool", tool},
                             {"outcome", std::string{name_of(each.outcome)}}},
                            each.durations);
  }
  add_servers(out, servers);
  add_totals(out, totals);
  return prometheus::TextSerializer{}.Serialize(
      {std::move_iterator{out.families.begin()}, std::move_iterator{out.families.end()}});
}

std::string Snapshot::as_json() const {
  struct Sums {
    Durations answered;
    std::uint64_t calls = 0;
    std::uint64_t failures = 0;
  };
  std::map<std::string, Sums> sums;
  for (const auto& [key, outcome, durations] : calls) {
    auto& sum = sums[std::get<1>(key)];
    const auto count = std::reduce(durations.counts.begin(), durations.counts.end());
    sum.calls += count;
    if (outcome == Outcome::error || outcome == Outcome::timeout) sum.failures += count;
    if (outcome != Outcome::denied)
      std::ranges::transform(sum.answered.counts, durations.counts, sum.answered.counts.begin(), std::plus{});
  }
  std::string items;
  for (const auto& [name, server] : servers) {
    const auto& sum = sums[name];
    protocol::add_item(
        items,
        fmt::format(
            R"({{"name":"{}","state":"{}","instances":{},"restarts":{},"calls":{},"failures":{},"in_flight":{},)"
            R"("p50_seconds":{},"p95_seconds":{},"buckets":[{}],"memory_bytes":{},"cpu_seconds":{},"last_error":{}}})",
            name, state_of(server), server.instances.at(static_cast<std::size_t>(State::running)),
            std::reduce(server.restarts.begin(), server.restarts.end()), sum.calls, sum.failures,
            server.in_flight, quantile(sum.answered, 0.5), quantile(sum.answered, 0.95),
            fmt::join(sum.answered.counts, ","), server.resident_bytes, server.cpu_seconds,
            protocol::quote(server.last_error)));
  }
  return '[' + items + ']';
}

std::string merge_expositions(const std::vector<std::string>& texts) {
  // A family is its two comment lines, and then its samples. Line breaks in labels are escaped.
  std::map<std::string_view, std::string> families;
  for (std::string_view rest : texts) {
    while (!rest.empty()) {
      const auto family = rest.substr(0, std::min(rest.find("\n# HELP "), rest.size() - 1) + 1);
      rest.remove_prefix(family.size());
      const auto samples = family.find('\n', family.find('\n') + 1) + 1;
      auto& merged = families[family.substr(0, family.find(' ', std::string_view{"# HELP "}.size()))];
      merged += merged.empty() ? family : family.substr(samples);
    }
  }
  std::string text;
  for (const auto& [name, family] : families) text += family;
  return text;
}

}  // namespace metrics
