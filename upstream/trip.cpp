#include "upstream/trip.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include "upstream/credentials.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::Field;

constexpr std::size_t longest_refusal = 64 * 1024;
constexpr std::size_t most_one_way_trips = 1024;
constexpr auto time_for_one_way_trip = 30s;
constexpr auto patience_with_restart = 2s;
constexpr auto time_between_attempts = 50ms;

Failure refusal_for(const rpc::HttpHead& head, const std::string& server) {
  Failure failure{Cause::http_error, fmt::format("answered HTTP {}", head.status), head.status};
  if (head.status == 401 || head.status == 403) {
    failure.cause = Cause::login_needed;
    failure.text += fmt::format(", so it wants other credentials than servers.{}.headers gives", server);
  } else if (head.status == 429) {
    failure.cause = Cause::rate_limited;
    failure.text += ", too many requests";
  } else if (head.status / 100 == 3) {
    failure.text +=
        fmt::format(", a redirect that may not repeat a POST. Put its new address in servers.{}.url", server);
  }
  if (const auto wait = head.find("retry-after"))
    failure.text += fmt::format(" (Retry-After: {:.40})", *wait);
  return failure;
}

// By the specification a forgotten session gets 404. Servers modelled on the SDKs' examples send 400, with
// a transport's error about the session's id, which no tool's own error would be taken for.
bool disowns_session(int status, const protocol::Message& body) {
  static const RE2 words{
      R"((?i)(no valid|invalid|unknown|missing) (or \w+ )?session[ -]?id|session not found|server not initialized)"};
  const auto code = body[Field::error_code].integer().value_or(-32000);
  return status == 404 || (status == 400 && (code == -32000 || code == -32001 || code == -32600) &&
                           RE2::PartialMatch(std::string{body.text()}, words));
}

}  // namespace

Trip::Trip(HttpLinkBase& link, CallId id)
    : id{id},
      link_{link},
      exchange_{link.server_->http(), *this},
      json_{link.server_->context.limits.bytes} {}

void Trip::start(rpc::HttpRequest request) {
  first_unreachable_ = rpc::never;
  refusal_body_.clear();
  has_renewed_ = false;
  if (const auto* credentials = link_.server_->credentials()) token_generation_ = credentials->generation();
  exchange_.start(std::move(request));
}

void Trip::after(rpc::Duration delay, rpc::Task task) {
  timer_ = std::make_unique<rpc::Timer>(link_.server_->context.loop, std::move(task));
  timer_->in(delay);
}

void Trip::on_response(const rpc::HttpHead& head) {
  link_.reached_ = true;
  if (head.status >= 300) {
    body_ = Body::refusal;
    refusal_ = refusal_for(head, link_.server_->name);
    if (head.status == 401 || head.status == 403)
      challenge_ = std::make_unique<auth::Challenge>(auth::Challenge::from(head));
    return;
  }
  if (head.has_type("text/event-stream")) {
    body_ = Body::events;
    if (!events_) {
      events_ = std::make_unique<rpc::EventReader>(link_.server_->context.limits.bytes,
                                                   static_cast<rpc::EventReader::Listener&>(*this));
    }
    events_->restart();
  } else {
    body_ = id != 0 && head.has_type("application/json") ? Body::json : Body::ignored;
    json_.expect(head.length.value_or(0));
  }
  link_.on_accepted(*this, head);
  if (body_ == Body::ignored && !finished_) {
    // Only a request that should have been answered here makes anything of this.
    refusal_ = Failure{
        Cause::http_error,
        fmt::format("answered HTTP {} with Content-Type \"{:.40}\", which is not MCP. Check servers.{}.url",
                    head.status, head["content-type"], link_.server_->name),
        head.status};
    exchange_.abandon_rest();
    end(refusal_);
  }
}

void Trip::on_body(std::string_view piece, bool last) {
  if (body_ == Body::refusal) {
    refusal_body_ += piece.substr(0, longest_refusal - refusal_body_.size());
    if (last || refusal_body_.size() == longest_refusal) end_refusal();
    return;
  }
  if (body_ == Body::events) {
    events_->feed(piece);
  } else if (last) {
    json_.finish(piece, *this);
  } else {
    json_.add(piece);
  }
  // No more is read of a reply that is too large: it may be a gzip bomb, or have no end.
  const auto* discarded = body_ == Body::events ? events_->discarded() : json_.discarded();
  if (discarded != nullptr) on_unreadable(*discarded);
  if (last || discarded != nullptr) end(std::nullopt);
}

// The stateless era gives some JSON-RPC errors an HTTP status. Those are replies like any other.
void Trip::end_refusal() {
  const protocol::OwnedMessage body{refusal_body_};
  auto& failure = *refusal_;
  if (const auto challenge = std::exchange(challenge_, nullptr);
      challenge && link_.server_->credentials() != nullptr && link_.listener_ != nullptr &&
      (failure.http_status == 401 || challenge->lacks_scope)) {
    renew_and_repeat(failure, *challenge);
    return;
  }
  failure.is_unrun = session != 0 && disowns_session(failure.http_status, body);
  if (body[Field::error].is_object()) {
    const bool names_request = body[Field::id].integer() == static_cast<std::int64_t>(id) ||
                               has_code(body, protocol::ErrorCode::unsupported_version);
    if (id != 0 && names_request && !failure.is_unrun &&
        (failure.http_status == 400 || failure.http_status == 404)) {
      on_message(protocol::OwnedMessage{
          fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{}}})", id, body[Field::error].text())});
    }
    failure.text += ": " + describe_error(body);
  }
  end(failure);
}

// A request that was refused with 401 has not run, and goes again once.
void Trip::renew_and_repeat(Failure failure, const auth::Challenge& challenge) {
  auto& credentials = *link_.server_->credentials();
  exchange_.stop();
  refusal_body_.clear();
  if (std::exchange(has_renewed_, true) && !challenge.lacks_scope) {
    failure.text = "answered HTTP 401 to a fresh token. " + credentials.remedy();
    end(failure);
    return;
  }
  credentials.on_refused(token_generation_, challenge,
                         [weak = std::weak_ptr{*place_}, failure](const std::string& error) mutable {
                           const auto trip = weak.lock();
                           if (!trip || trip->finished_) return;
                           failure.text = fmt::format("answered HTTP {}: it {}", failure.http_status, error);
                           error.empty() ? trip->exchange_.repeat() : trip->end(failure);
                         });
}

void Trip::on_failed(const std::string& error, bool request_was_sent) {
  if (request_was_sent) {
    // A program of the gateway's own hangs up when it dies, a moment before its keeper can tell.
    end(Failure{link_.program_ && !events_ ? Cause::crash : Cause::disconnected,
                "did not finish its answer: " + error});
    return;
  }
  const auto now = rpc::Clock::now();
  first_unreachable_ = std::min(first_unreachable_, now);
  if (const auto failure = link_.give_up(error, now - first_unreachable_)) {
    end(failure);
    return;
  }
  after(time_between_attempts + (now - first_unreachable_) / 8, [this] { exchange_.repeat(); });
}

void Trip::on_message(const protocol::Message& message) {
  if (finished_ || link_.listener_ == nullptr) return;
  attempts = 0;
  const bool is_reply =
      id != 0 && message.is_reply() && message[Field::id].integer() == static_cast<std::int64_t>(id);
  if (is_reply) {
    exchange_.abandon_rest();
    link_.finish(*this);
  }
  if (id == 0 && message.kind() == protocol::Kind::notification) link_.on_notice(message);
  link_.listener_->on_message(message, id);
}

void Trip::on_unreadable(const protocol::Remnant& remnant) {
  if (!finished_ && link_.listener_ != nullptr) link_.listener_->on_unreadable(remnant, id);
}

void Trip::on_other_event(std::string_view type, std::string_view data) {
  if (!finished_) link_.on_other_event(*this, type, data);
}

void Trip::end(const std::optional<Failure>& failure) {
  exchange_.stop();
  if (finished_) return;
  if (link_.listener_ == nullptr) {
    link_.finish(*this);
  } else {
    link_.on_end(*this, failure);
  }
}

HttpLinkBase::HttpLinkBase(Server& server, Link::Listener& listener)
    : server_{server.shared_from_this()}, listener_{&listener}, program_{server.hosted_program()} {
  if (!program_) return;
  if (const auto obstacle = program_->ensure_running()) throw std::runtime_error{*obstacle};
  program_->watch(this, [this](const Failure& failure) {
    if (listener_ != nullptr) listener_->on_lost(failure);
  });
}

HttpLinkBase::~HttpLinkBase() {
  HttpLinkBase::close(nullptr);
  if (program_) program_->unwatch(this);
}

Trip& HttpLinkBase::new_trip(CallId id) {
  const auto place = trips_.insert(trips_.end(), std::make_shared<Trip>(*this, id));
  (*place)->place_ = place;
  if (id == 0) ++one_way_trips_;
  return **place;
}

Trip* HttpLinkBase::trip_of(CallId id) {
  const auto found = std::ranges::find(trips_, id, [](const auto& trip) { return trip->id; });
  return found != trips_.end() ? found->get() : nullptr;
}

Trip* HttpLinkBase::new_one_way_trip() {
  if (one_way_trips_ >= most_one_way_trips) return nullptr;
  auto& trip = new_trip(0);
  trip.after(time_for_one_way_trip, [this, &trip] { finish(trip); });
  return &trip;
}

void HttpLinkBase::finish(Trip& trip) {
  if (std::exchange(trip.finished_, true)) return;
  trip.exchange_.stop();
  trip.timer_.reset();
  if (trip.id == 0) --one_way_trips_;
  server_->context.loop.retire(std::move(*trip.place_));
  trips_.erase(trip.place_);
  if (trip.on_done) trip.on_done();
}

std::optional<Failure> HttpLinkBase::give_up(const std::string& error, rpc::Duration tried_for) {
  rpc::Duration patience = reached_ ? patience_with_restart : 0s;
  if (listener_ == nullptr) {
    patience = 0s;
  } else if (program_) {
    if (auto obstacle = program_->ensure_running())
      return Failure{Cause::start_failed, "cannot start: " + *obstacle};
    patience = server_->settings.start_timeout;
  }
  if (tried_for < patience) return std::nullopt;
  return Failure{Cause::unreachable,
                 fmt::format("cannot be reached at {}: {}", server_->http().home().origin(), error)};
}

void HttpLinkBase::close(rpc::Task then) {
  listener_ = nullptr;
  for (const auto& trip : trips_) trip->on_done = nullptr;
  while (!trips_.empty()) finish(*trips_.front());
  if (then) then();
}

}  // namespace upstream
