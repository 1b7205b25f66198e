#include "metrics/tracer.hpp"

#include <fmt/compile.h>

#include <span>
#include <utility>

#include "metrics/log.hpp"
#include "protocol/compose.hpp"
#include "rpc/fetch.hpp"

namespace metrics {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t spans_in_batch = 2048;
constexpr std::size_t most_queued = 16'384;
constexpr auto time_to_gather = 1s;
constexpr auto time_after_failure = 5s;

bool is_id(std::string_view text) {
  return text.find_first_not_of("0123456789abcdef") == std::string_view::npos &&
         text.find_first_not_of('0') != std::string_view::npos;
}

void append_attributes(std::string& out, const auto& attributes) {
  out += R"("attributes":[)";
  for (const auto& [key, value] : attributes) {
    out += out.back() == '[' ? R"({"key":)" : R"(,{"key":)";
    protocol::append_quoted(out, key);
    out += R"(,"value":{"stringValue":)";
    protocol::append_quoted(out, value);
    out += "}}";
  }
}

std::string encode(const TraceSettings& settings, std::span<const Span> spans) {
  const auto to_unix =
      std::chrono::system_clock::now().time_since_epoch() - rpc::Clock::now().time_since_epoch();
  const auto nanoseconds = [&](rpc::TimePoint time) {
    return std::chrono::nanoseconds{time.time_since_epoch() + to_unix}.count();
  };
  std::string out = R"({"resourceSpans":[{"resource":{)";
  append_attributes(out, settings.resource);
  out +=
      R"(]},"scopeSpans":[{"scope":{"name":"mcp-gateway","version":")" MCP_GATEWAY_VERSION R"("},"spans":[)";
  for (const auto& span : spans) {
    fmt::format_to(
        std::back_inserter(out),
        FMT_COMPILE(
            R"({}{{"traceId":"{}","spanId":"{}","parentSpanId":"{}","kind":{},"startTimeUnixNano":"{}",)"
            R"("endTimeUnixNano":"{}","status":{{"code":{}}},"name":)"),
        out.back() == '[' ? "" : ",", span.context.trace_id, span.context.span_id, span.parent_id,
        static_cast<int>(span.kind), nanoseconds(span.start), nanoseconds(span.end), span.has_failed ? 2 : 0);
    protocol::append_quoted(out, span.name);
    out += ',';
    append_attributes(out, span.attributes);
    if (span.server_port != 0)
      out += fmt::format(R"(,{{"key":"server.port","value":{{"intValue":"{}"}}}})", span.server_port);
    out += "]}";
  }
  return out + "]}]}]}";
}

struct Delivery {
  void send() {
    std::string headers = "Content-Type: application/json\r\n";
    for (const auto& [name, value] : settings.headers) headers += fmt::format("{}: {}\r\n", name, value);
    try {
      for (std::span<const Span> rest = spans; !rest.empty();
           rest = rest.subspan(std::min(rest.size(), spans_in_batch))) {
        const auto batch = rest.first(std::min(rest.size(), spans_in_batch));
        const auto status =
            rpc::fetch({"POST", settings.url, headers, encode(settings, batch), settings.ca_file})
                .head.status;
        if (status / 100 != 2) throw std::runtime_error{fmt::format("it answered HTTP {}", status)};
        unsent -= batch.size();
      }
    } catch (const std::runtime_error& failure) {
      error = failure.what();
    }
    spans = {};
  }

  TraceSettings settings;
  std::vector<Span> spans;
  std::size_t unsent = spans.size();
  std::string error{};
};

}  // namespace

std::optional<TraceContext> TraceContext::parse(std::string_view text) {
  // VERSION-TRACE-SPAN-FLAGS, to which a later version may add.
  constexpr std::size_t length = 55;
  const bool is_whole =
      text.size() == length || (text.size() > length && !text.starts_with("00") && text[length] == '-');
  if (!is_whole || text.starts_with("ff") || text[2] != '-' || text[35] != '-' || text[52] != '-' ||
      !is_id(text.substr(3, 32)) || !is_id(text.substr(36, 16)) ||
      !is_id('1' + std::string{text.substr(0, 2)} + std::string{text.substr(53, 2)})) {
    return std::nullopt;
  }
  return TraceContext{std::string{text.substr(3, 32)}, std::string{text.substr(36, 16)},
                      std::string_view{"13579bdf"}.find(text[54]) != std::string_view::npos};
}

std::string TraceContext::traceparent() const {
  return fmt::format(FMT_COMPILE("00-{}-{}-0{}"), trace_id, span_id, is_sampled ? 1 : 0);
}

Tracer::Tracer(rpc::Loop& loop, TraceSettings settings, Totals& totals)
    : loop_{loop}, settings_{std::move(settings)}, totals_{totals}, timer_{loop, [this] { flush(); }} {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device()};
  random_.seed(seed);
}

Tracer::~Tracer() {
  is_sending_ = false;
  if (!is_failing_) flush();
}

Span Tracer::begin(const std::optional<TraceContext>& parent, Span::Kind kind) {
  Span span{parent.value_or(TraceContext{}), parent ? parent->span_id : "", kind};
  if (!parent) span.context.trace_id = fmt::format(FMT_COMPILE("{:016x}{:016x}"), random_(), random_() | 1U);
  span.context.span_id = fmt::format(FMT_COMPILE("{:016x}"), random_() | 1U);
  if (kind == Span::Kind::server && (!parent || !settings_.follows_parent)) {
    // By the id, so that all who sample this trace at one share agree.
    constexpr double ids = 72'057'594'037'927'936.0;  // 2 to the 56th
    span.context.is_sampled =
        static_cast<double>(std::stoull(span.context.trace_id.substr(18), nullptr, 16)) / ids >=
            1 - settings_.share &&
        settings_.share > 0;
  }
  span.start = rpc::Clock::now();
  return span;
}

void Tracer::add(Span span) {
  if (queue_.size() >= most_queued) {
    ++totals_.dropped_spans;
    return;
  }
  queue_.push_back(std::move(span));
  if (queue_.size() == spans_in_batch && !is_failing_) timer_.in(0s);
  if (!timer_.is_set()) timer_.in(time_to_gather);
}

void Tracer::flush() {
  if (is_sending_ || queue_.empty()) return;
  is_sending_ = true;
  const auto delivery = std::make_shared<Delivery>(Delivery{settings_, std::exchange(queue_, {})});
  loop_.offload(
      [delivery] { delivery->send(); }, guard_([this, delivery] {
        is_sending_ = false;
        totals_.dropped_spans += delivery->unsent;
        const bool has_failed = !delivery->error.empty();
        if (!std::exchange(is_failing_, has_failed) && has_failed)
          logging::warning("Spans are dropped: {}", delivery->error);
        if (has_failed || !queue_.empty())
          timer_.in(has_failed ? time_after_failure : queue_.size() >= spans_in_batch ? 0s : time_to_gather);
        loop_.tidy_soon();
      }));
}

}  // namespace metrics
