// What a call leaves when it ends: its spans, its counts and its line in the audit log.
#include "gateway/gateway.hpp"
#include "metrics/log.hpp"

namespace gateway {
namespace {

using metrics::Outcome;
using protocol::Field;
using protocol::Message;
using protocol::Method;

// Hiding a secret that stood as a number leaves no JSON, and then the line has the text as a string.
std::string audited(protocol::Json arguments) {
  const auto whole = protocol::Splice{arguments.text()}.str();
  const auto shown = logging::without_secrets(whole);
  return shown == whole || protocol::Json::parse(shown) ? shown : protocol::quote(shown);
}

}  // namespace

void Call::end(Outcome outcome, std::string_view rule, const Message* reply) {
  auto& gateway = session_.gateway();
  const auto reply_bytes = reply != nullptr ? reply->text().size() : 0;
  if (auto* tracer = gateway.tracer(); tracer != nullptr && trace_)
    trace_->end(*tracer, *this, outcome, reply);
  const auto now = rpc::Clock::now();
  const auto duration =
      (flight.open_questions > 0 ? flight.asking_since : now) - flight.started - flight.time_asking;
  measure(outcome, now, duration, reply_bytes);
  if (!rule.empty()) gateway.metrics().count_refusal(server_name(), rule);
  if (auto* audit = gateway.audit();
      audit != nullptr &&
      (outcome == Outcome::denied || !info_of(request_.method()).name.ends_with("/list"))) {
    // The client's own words, where nothing else says what it asked for.
    const auto subject_field = info_of(request_.method()).subject;
    const auto asked = subject().empty() && subject_field != Field::none
                           ? protocol::excerpt(request_[subject_field].string())
                           : "";
    const auto arguments =
        gateway.config().audit->with_arguments ? as_sent()[Field::arguments] : protocol::Json{};
    audit->write({number_, session_.client().name, name_of(request_.method()), server_name(),
                  asked.empty() ? subject() : asked, outcome, rule, duration, as_sent().text().size(),
                  reply_bytes, arguments ? audited(arguments) : ""});
  }
  session_.destroy(*this);
}

void Call::measure(Outcome outcome, rpc::TimePoint now, rpc::Duration duration, std::size_t reply_bytes) {
  auto& gateway = session_.gateway();
  if (instance_) {
    auto& server = instance_->server().metrics;
    --server.in_flight;
    server.request_bytes += request_.text().size();
    server.reply_bytes += reply_bytes;
    if (own_time_) server.own_time.observe(*own_time_ + (now - gateway.loop().read_at));
    instance_->note_use(now);
  }
  const auto method = request_.method();
  if (route_ == nullptr || method != Method::tools_call) {
    gateway.metrics().series(method, server_name(), "").observe(outcome, duration);
    return;
  }
  if (route_->series == nullptr)
    route_->series = &gateway.metrics().series(method, server_name(), route_->entry->name);
  route_->series->observe(outcome, duration);
}

}  // namespace gateway
