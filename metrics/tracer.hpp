// Spans, sent in batches as OTLP/HTTP JSON. Encoding and sending happen off the loop.
#pragma once

#include <optional>
#include <random>
#include <string>
#include <vector>

#include "metrics/metrics.hpp"
#include "metrics/trace_settings.hpp"

namespace metrics {

// W3C Trace Context.
struct TraceContext {
  static std::optional<TraceContext> parse(std::string_view traceparent);
  std::string traceparent() const;

  std::string trace_id;  // in hex, as is the next
  std::string span_id;
  bool is_sampled = false;
};

struct Span {
  enum class Kind : std::uint8_t { server = 2, client = 3 };

  TraceContext context;
  std::string parent_id;
  Kind kind = Kind::server;
  std::string name{};
  rpc::TimePoint start{};
  rpc::TimePoint end{};
  std::vector<std::pair<std::string_view, std::string>> attributes{};
  std::int64_t server_port = 0;
  bool has_failed = false;
};

class Tracer {
 public:
  Tracer(rpc::Loop& loop, TraceSettings settings, Totals& totals);
  // Sends what is left, for which the loop waits a moment as it ends.
  ~Tracer();

  const TraceSettings& settings() const { return settings_; }

  // A new span under `parent`, or at the root of a new trace.
  Span begin(const std::optional<TraceContext>& parent, Span::Kind kind);
  // When the queue is full, because the collector is slow or dead, the span is only counted.
  void add(Span span);

 private:
  void flush();

  rpc::Loop& loop_;
  TraceSettings settings_;
  Totals& totals_;
  std::mt19937_64 random_;
  std::vector<Span> queue_;
  bool is_sending_ = false;
  bool is_failing_ = false;
  rpc::Timer timer_;
  rpc::Guard guard_;
};

}  // namespace metrics
