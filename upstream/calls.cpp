#include "upstream/calls.hpp"

#include <fmt/format.h>

#include "metrics/log.hpp"
#include "rpc/crypto.hpp"
#include "upstream/dialect.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::Field;
using Stage = Request::Flight::Stage;

// How long a call that was given up may still be running, and asking questions.
constexpr auto grace = 30s;

CallId id_in(protocol::Json value) { return static_cast<CallId>(value.integer().value_or(0)); }

}  // namespace

Failure Answer::as_failure(protocol::Method asked) const {
  if (failure != nullptr) return *failure;
  const auto what =
      reply->kind() == protocol::Kind::error ? "an error: " + describe_error(*reply) : "an unusable result";
  return {Cause::bad_reply, fmt::format("answered {} with {}", name_of(asked), what)};
}

class Calls::Errand final : public Request {
 public:
  Errand(Calls& calls, const std::string& text, OnAnswer on_answer)
      : calls_{calls}, message_{text}, on_answer_{std::move(on_answer)} {}

  const protocol::Message& message() const override { return message_; }
  void on_reply(const protocol::Message& reply) override { end({&reply, nullptr}); }
  void on_failure(const Failure& failure) override { end({nullptr, &failure}); }

  std::list<Errand>::iterator place;

 private:
  void end(const Answer& answer) {
    const auto on_answer = std::move(on_answer_);
    calls_.errands_.erase(place);
    if (on_answer) on_answer(answer);
  }

  Calls& calls_;
  protocol::OwnedMessage message_;
  OnAnswer on_answer_;
};

Calls::Calls(Server& server, rpc::Task on_timeout)
    : server_{server},
      on_timeout_{std::move(on_timeout)},
      deadlines_{server.context.loop, [this] { expire(); }} {
  // Replicas that share a session must not meet in their ids, which a double has to hold.
  if (server.context.cluster) last_id_ = rpc::random_between(0, CallId{1} << 52U);
}

Calls::~Calls() = default;

void Calls::use(Link* link, Dialect* dialect) {
  if (link != link_) {
    abandoned_.clear();
    abandoned_until_ = crowded_until_ = {};
  }
  if (dialect == nullptr) holds_ = 0;
  link_ = link;
  dialect_ = dialect;
  send_queued();
}

void Calls::release() {
  --holds_;
  send_queued();
}

void Calls::send_queued() {
  while (dialect_ != nullptr && holds_ == 0 && !queue_.empty()) {
    auto* request = find(queue_.front());
    queue_.pop_front();
    if (request != nullptr) transmit(*request);
  }
}

void Calls::enter(Request& request) {
  request.flight.id = ++last_id_;
  request.flight.stage = Stage::queued;
  table_.emplace(last_id_, &request);
}

void Calls::remove(Request& request) {
  table_.erase(request.flight.id);
  request.flight.round.reset();
}

void Calls::send(Request& request) {
  renew(request, request.flight.started);
  send_again(request);
}

void Calls::send_again(Request& request) {
  remove(request);
  enter(request);
  if (dialect_ != nullptr && holds_ == 0) {
    transmit(request);
    return;
  }
  if (queue_.size() >= 2 * most) std::erase_if(queue_, [this](CallId id) { return !table_.contains(id); });
  queue_.push_back(request.flight.id);
}

void Calls::transmit(Request& request) {
  if (!origin.empty() && !request.origin().empty() && request.origin() != origin) {
    fail(request, {Cause::stopped, "no longer has the session in which this task was made"});
    return;
  }
  const auto& message = request.message();
  const fmt::format_int digits{request.flight.id};
  const std::string_view id{digits.data(), digits.size()};
  protocol::Splice text{message};
  text.replace(message[Field::id], id);
  text.replace(message[Field::progress_token], id);
  if (dialect_ != nullptr) dialect_->encode(request, text);
  request.edit(text);
  request.flight.stage = Stage::sent;
  link_->send(text, &request);
}

CallId Calls::ask(protocol::Method method, std::string_view params, OnAnswer on_answer, Haste haste) {
  auto& errand =
      errands_.emplace_back(*this, protocol::request(protocol::any_id, method, params), std::move(on_answer));
  errand.place = std::prev(errands_.end());
  errand.flight.started = rpc::Clock::now();
  if (haste == Haste::urgent) {
    enter(errand);
    transmit(errand);
  } else {
    send(errand);
  }
  return last_id_;
}

void Calls::forget(CallId id, bool tell) {
  auto* errand = static_cast<Errand*>(find(id));
  if (errand == nullptr) return;
  if (tell && errand->flight.stage == Stage::sent) link_->cancel(id, {});
  remove(*errand);
  errands_.erase(errand->place);
}

void Calls::withdraw(Request& request, std::string_view reason) {
  if (request.flight.stage == Stage::sent) {
    link_->cancel(request.flight.id, reason);
    note_abandoned(request);
    if (request.flight.deadline != rpc::never)
      abandoned_until_ = std::max(abandoned_until_, request.flight.deadline);
  }
  remove(request);
}

void Calls::note_abandoned(const Request& request) {
  if (request.owner() == 0) return;
  const auto now = rpc::Clock::now();
  if (abandoned_.size() >= most) {
    boost::unordered::erase_if(abandoned_, [&](const auto& each) { return each.second.until <= now; });
    if (abandoned_.size() >= most / 2) {
      abandoned_.clear();
      crowded_until_ = now + grace;
    }
  }
  abandoned_[request.flight.id] = {request.owner(), now + grace};
}

void Calls::fail(Request& request, const Failure& failure) {
  remove(request);
  request.on_failure(failure);
}

template <class Predicate>
std::vector<CallId> Calls::ids_where(Predicate predicate) const {
  std::vector<CallId> ids;
  for (const auto& [id, request] : table_) {
    if (predicate(*request)) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

// Ending one request may end or start others, so this goes by id.
template <class Predicate>
void Calls::fail_where(Predicate predicate, const Failure& failure) {
  for (const auto id : ids_where(predicate)) {
    if (auto* request = find(id)) fail(*request, failure);
  }
}

void Calls::fail_sent(const Failure& failure) {
  fail_where([](const Request& each) { return each.flight.stage != Stage::queued; }, failure);
}

void Calls::fail_queued(const Failure& failure) {
  fail_where([](const Request& each) { return each.flight.stage == Stage::queued && each.owner() != 0; },
             failure);
}

void Calls::fail_all(const Failure& failure) {
  fail_where([](const Request& /*each*/) { return true; }, failure);
}

Request* Calls::find(CallId id) const {
  const auto found = table_.find(id);
  return found != table_.end() ? found->second : nullptr;
}

void Calls::on_reply(const protocol::Message& reply, CallId carrier) {
  const auto id = id_in(reply[Field::id]);
  auto* request = find(id);
  if (request == nullptr || request->flight.stage != Stage::sent) {
    abandoned_.erase(id);
    if (id == 0 && reply.kind() == protocol::Kind::error) {
      logging::debug("{}: sent an error for no request: {}", server_.name, describe_error(reply));
      on_failed(carrier, {Cause::bad_reply, "could not read the request: " + describe_error(reply), 400});
    }
    return;
  }
  if (dialect_ != nullptr && dialect_->continues(*request, reply)) return;
  if (reply.has(Field::result_task)) note_abandoned(*request);  // it runs on
  remove(*request);
  request->on_reply(reply);
}

bool Calls::on_progress(const protocol::Message& notice) {
  auto* request = find(id_in(notice[Field::progress_of]));
  if (request == nullptr || request->flight.stage != Stage::sent) return false;
  auto& flight = request->flight;
  renew(*request, server_.context.loop.read_at);
  // Each round counts from the start again, and the client's progress must only rise.
  const auto progress = notice[Field::progress].number().value_or(flight.progress);
  if (flight.rounds > 0 && progress <= flight.progress) return true;
  flight.progress = progress;
  request->on_notice(notice);
  return true;
}

void Calls::on_unreadable(const protocol::Remnant& remnant, CallId carrier) {
  if (remnant.looks_like_request() || (carrier == 0 && !remnant.looks_like_message())) return;
  const auto text = remnant.id();
  auto id = carrier != 0 ? carrier : id_in(protocol::Json{text});
  if (carrier == 0 && text.empty()) {
    // With several in flight, their deadlines decide.
    const auto ids = ids_where([](const Request& each) {
      return each.flight.stage == Stage::sent && each.flight.deadline != rpc::never;
    });
    if (ids.size() == 1 && abandoned_.empty()) id = ids.front();
  }
  if (find(id) != nullptr && carrier != 0) link_->cancel(id, "its reply could not be read");
  on_failed(id, {Cause::bad_reply, fmt::format("sent a reply that {}", describe(remnant.flaw))});
}

void Calls::on_failed(CallId id, const Failure& failure) {
  auto* request = find(id);
  if (request == nullptr || request->flight.stage != Stage::sent) return;
  if (failure.is_unrun && request->flight.resends++ == 0) {
    send_again(*request);
    return;
  }
  if (failure.cause == Cause::disconnected) note_abandoned(*request);
  fail(*request, failure);
}

void Calls::renew(Request& request, rpc::TimePoint now) {
  const rpc::Duration timeout = server_.settings.timeout;
  const auto longest = std::max<rpc::Duration>(server_.context.limits.call_time, timeout);
  request.flight.deadline = std::min(now + timeout, request.flight.started + longest);
  deadlines_.no_later_than(request.flight.deadline);
}

void Calls::expire() {
  const auto now = rpc::Clock::now();
  for (const auto id : ids_where([&](const Request& each) { return each.flight.deadline <= now; })) {
    auto* request = find(id);
    if (request == nullptr) continue;
    if (asking_.contains(request->owner())) renew(*request, now);
    if (request->flight.deadline > now) continue;

    const auto& limits = server_.context.limits;
    const bool too_long =
        limits.call_time > server_.settings.timeout && now - request->flight.started >= limits.call_time;
    const auto text = too_long ? fmt::format("did not finish within {} (limits.call_time)",
                                             config::to_text(limits.call_time))
                               : fmt::format("did not answer within {} (servers.{}.timeout)",
                                             config::to_text(server_.settings.timeout), server_.name);
    withdraw(*request, "timed out");
    request->on_failure({Cause::timeout, text});
    on_timeout_();
  }
  // Deadlines that lie close together share one pass over the table.
  for (const auto& [id, request] : table_)
    deadlines_.no_later_than(std::max(request->flight.deadline, now + 10ms));
}

void Calls::begin_asking(CallId id, OwnerId owner) {
  ++asking_[owner];
  auto* request = find(id);
  if (request != nullptr && request->flight.open_questions++ == 0)
    request->flight.asking_since = rpc::Clock::now();
}

void Calls::end_asking(CallId id, OwnerId owner) {
  if (--asking_[owner] == 0) asking_.erase(owner);
  auto* request = find(id);
  if (request == nullptr || --request->flight.open_questions > 0) return;
  const auto now = rpc::Clock::now();
  request->flight.time_asking += now - request->flight.asking_since;
  renew(*request, now);
}

std::optional<Calls::Whose> Calls::whose(CallId carrier) const {
  if (auto* request = find(carrier); request != nullptr && request->owner() != 0) {
    return Whose{request->owner(), request, true};
  }
  const auto now = rpc::Clock::now();
  if (now < crowded_until_) return std::nullopt;
  OwnerId owner = 0;
  std::size_t running = 0;
  const auto agrees = [&](OwnerId other) {
    ++running;
    return std::exchange(owner, other) == other || running == 1;
  };
  for (const auto& [id, request] : table_) {
    if (request->owner() != 0 && request->flight.stage == Stage::sent && !agrees(request->owner()))
      return std::nullopt;
  }
  for (const auto& [id, call] : abandoned_) {
    if (call.until > now && !agrees(call.owner)) return std::nullopt;
  }
  auto* request = request_of(owner);
  return Whose{owner, request, request != nullptr && running == 1};
}

// The newest that is not already waiting for an answer, since a client may have left that one for good.
Request* Calls::request_of(OwnerId owner) const {
  Request* best = nullptr;
  const auto rank = [](const Request& each) {
    return std::pair{each.flight.open_questions == 0, each.flight.id};
  };
  for (const auto& [id, request] : table_) {
    if (owner == 0 || request->owner() != owner || request->flight.stage != Stage::sent) continue;
    if (best == nullptr || rank(*request) > rank(*best)) best = request;
  }
  return best;
}

bool Calls::has_sent_for_clients() const {
  return std::ranges::any_of(table_, [](const auto& each) {
    return each.second->owner() != 0 && each.second->flight.stage == Stage::sent;
  });
}

rpc::TimePoint Calls::busy_until() const {
  auto until = abandoned_until_;
  for (const auto& [id, request] : table_) {
    if (request->flight.stage == Stage::sent && request->flight.deadline != rpc::never) {
      until = std::max(until, request->flight.deadline);
    }
  }
  return until;
}

}  // namespace upstream
