#include "upstream/opening.hpp"

#include <fmt/format.h>

#include "metrics/log.hpp"
#include "upstream/dialect.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::Json;
using protocol::Method;

// Counted from when the child has read the probe, so a slow start is not taken for silence.
constexpr auto silence_before_handshake = 1s;
constexpr auto silence_before_relaunch = 4s;
constexpr auto time_before_explaining = 5s;
constexpr auto tick = 100ms;

bool lists_stateless(Json versions) {
  return std::ranges::any_of(versions.elements(),
                             [](Json each) { return each.is(name_of(protocol::stateless_revision)); });
}

// These say nothing of the era or the transport.
bool is_inconclusive(const Failure& failure) {
  const auto status = failure.http_status;
  return failure.cause == Cause::unreachable || failure.cause == Cause::start_failed ||
         failure.cause == Cause::login_needed || failure.cause == Cause::rate_limited ||
         (status >= 502 && status <= 504);
}

}  // namespace

Opening::Opening(Server& server, Link& link, Calls& calls, Listener& listener)
    : server_{server}, link_{link}, calls_{calls}, listener_{listener}, timer_{server.context.loop, [this] {
                                                                                 on_tick();
                                                                               }} {}

void Opening::start(std::shared_ptr<const protocol::Peer> offer) {
  offer_ = offer;
  wants_handshake_ = server_.habits.needs_handshake || server_.habits.needs_sse;
  if (!wants_handshake_) probe();
  if (offer) this->offer(std::move(offer));
}

void Opening::offer(std::shared_ptr<const protocol::Peer> offer) {
  offer_ = std::move(offer);
  offered_at_ = rpc::Clock::now();
  timer_.in(tick);
  if (wants_handshake_) {
    initialize();
  } else if (discovered_) {
    open_stateless();
  }
}

void Opening::probe() {
  probe_ = Step::awaited;
  link_.speak(protocol::stateless_revision);
  const auto meta = stateless_meta(offer_ ? *offer_ : *server_.general_offer(), server_.settings.roots);
  probe_id_ =
      calls_.ask(Method::discover, fmt::format(R"({{"_meta":{{{}}}}})", meta),
                 guard_([this](const Answer& answer) { on_probe_answer(answer); }), Calls::Haste::urgent);
}

void Opening::on_probe_answer(const Answer& answer) {
  probe_ = Step::over;
  const bool wrong_version = answer.has_code(protocol::ErrorCode::unsupported_version);
  const auto supported = wrong_version ? (*answer.reply)[protocol::Field::error_data]["supported"] : Json{};
  if (lists_stateless(answer.result()["supportedVersions"])) {
    discovered_.emplace(answer.result());
    open_stateless();
  } else if (lists_stateless(supported) && !std::exchange(probed_twice_, true)) {
    probe();
  } else if (answer.failure != nullptr && is_inconclusive(*answer.failure)) {
    fail(*answer.failure);
  } else if (handshake_ == Step::over) {
    fail(*refusal_);
  } else {
    initialize();
  }
}

void Opening::open_stateless() {
  // A handshake that is under way decides, since the server may have settled on it.
  if (!offer_ || handshake_ == Step::awaited) return;
  stop();
  server_.habits.needs_handshake = false;
  link_.speak(protocol::stateless_revision);
  listener_.on_opened(protocol::stateless_revision, *discovered_);
}

void Opening::initialize() {
  wants_handshake_ = true;
  if (!offer_ || handshake_ != Step::not_tried) return;
  handshake_ = Step::awaited;
  link_.speak(std::nullopt);
  calls_.ask(Method::initialize,
             fmt::format(R"({{"protocolVersion":"{}","capabilities":{},"clientInfo":{}}})",
                         name_of(protocol::last_handshake_revision),
                         offer_->offer(server_.settings.roots, true), offer_->info()),
             guard_([this](const Answer& answer) { on_initialize_answer(answer); }), Calls::Haste::urgent);
}

void Opening::on_initialize_answer(const Answer& answer) {
  const auto version = answer.result()["protocolVersion"].string();
  if (const auto revision = protocol::handshake_revision_named(version)) {
    calls_.forget(probe_id_, false);
    server_.habits.needs_handshake = true;
    link_.speak(revision);
    link_.confirm_handshake(guard_([this, revision, features = Features{answer.result()}] {
      stop();
      listener_.on_opened(*revision, features);
    }));
    return;
  }

  handshake_ = Step::over;
  refusal_ = version.empty() ? answer.as_failure(Method::initialize)
                             : Failure{Cause::start_failed,
                                       fmt::format("speaks MCP {:.40}, which is not known here", version)};
  const auto status = refusal_->http_status;
  const bool is_final = is_inconclusive(*refusal_) || server_.habits.needs_sse;
  if (!is_final && discovered_) {
    open_stateless();
  } else if (!is_final && probe_ == Step::not_tried) {
    probe();
  } else if (!is_final && (status == 400 || status == 404 || status == 405)) {
    stop();
    server_.habits.needs_sse = true;
    listener_.on_relaunch_needed();
  } else if (is_final || probe_ == Step::over) {
    fail(*refusal_);
  }
}

void Opening::on_tick() {
  const auto now = rpc::Clock::now();
  timer_.in(tick);
  if (read_at_ == rpc::never && link_.has_been_read()) read_at_ = now;
  const auto silence = probe_ == Step::awaited && read_at_ != rpc::never ? now - read_at_ : 0s;
  if (now - offered_at_ >= server_.settings.start_timeout) {
    const auto why = link_.explain_silence();
    fail({Cause::start_failed, fmt::format("did not answer within {} (servers.{}.start_timeout){}{}",
                                           config::to_text(server_.settings.start_timeout), server_.name,
                                           why.empty() ? "" : ". ", why)});
  } else if (silence >= silence_before_relaunch && handshake_ == Step::awaited && blame_probe()) {
    listener_.on_relaunch_needed();
  } else if (silence >= silence_before_handshake) {
    initialize();
  } else if (now - offered_at_ >= time_before_explaining && !std::exchange(explained_, true)) {
    logging::warning("{}: has not answered yet. {}", server_.name, link_.explain_silence());
  }
}

bool Opening::blame_probe() {
  stop();
  const bool is_child = !server_.settings.endpoint;
  return is_child && probe_ != Step::not_tried && !discovered_ &&
         !std::exchange(server_.habits.needs_handshake, true);
}

void Opening::fail(const Failure& failure) {
  stop();
  listener_.on_open_failed(failure);
}

void Opening::stop() {
  timer_.cancel();
  guard_.renew();
}

}  // namespace upstream
