#include "metrics/metrics.hpp"

#include <utility>

namespace metrics {
namespace {

// A server that keeps inventing tools, or a config that keeps changing, must not grow the tables for ever.
constexpr std::size_t most_series = 50'000;
constexpr std::size_t most_rules = 5000;
constexpr std::size_t longest_tool_label = 128;

}  // namespace

Series& Metrics::series(protocol::Method method, const std::string& server, const std::string& tool) {
  SeriesKey key{method, server, tool};
  // A byte of 0xFF marks a name that is not Unicode, which would spoil the whole scrape.
  const bool is_fit = tool.size() <= longest_tool_label && !tool.starts_with('\xFF');
  if (!is_fit || (series_.size() >= most_series && !series_.contains(key))) std::get<2>(key) = "(other)";
  return series_[key];
}

void Metrics::count_refusal(const std::string& server, std::string_view rule) {
  std::pair key{server, std::string{rule}};
  if (refusals.size() >= most_rules && !refusals.contains(key)) key.second = "(other)";
  ++refusals[key];
}

void Metrics::report(Format format, OnText on_text) {
  readers_[format].push_back(std::move(on_text));
  if (readers_[format].size() > 1) return;

  auto snapshot = std::make_shared<Snapshot>(Snapshot{*this, servers_});
  std::erase_if(snapshot->servers, [](const auto& server) { return server.second.configured == 0; });
  for (const auto& [key, series] : series_) {
    for (std::size_t outcome = 0; outcome < series.by_outcome_.size(); ++outcome) {
      const auto& histogram = series.by_outcome_[outcome];
      if (histogram) snapshot->calls.push_back({key, static_cast<Outcome>(outcome), *histogram});
    }
  }
  auto text = std::make_shared<std::string>();
  loop_.offload(
      [snapshot, text, format] {
        snapshot->measure_processes();
        *text = format == Format::json ? snapshot->as_json() : snapshot->as_prometheus();
      },
      guard_([this, snapshot, text, format] {
        for (const auto& [name, server] : snapshot->servers) {
          servers_[name].cpu_seconds = std::max(servers_[name].cpu_seconds, server.cpu_seconds);
        }
        for (const auto& reader : std::exchange(readers_[format], {})) reader(*text);
        loop_.tidy_soon();
      }));
}

}  // namespace metrics
