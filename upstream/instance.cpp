// An instance's life: starting, failing, being checked, and going idle.
#include "upstream/instance.hpp"

#include <fmt/format.h>

#include "metrics/log.hpp"
#include "rpc/crypto.hpp"
#include "upstream/diagnosis.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using Action = Supervisor::Action;
using State = Supervisor::State;
using protocol::Method;

constexpr int most_quick_rejoins = 3;

metrics::Restart restart_reason(const Failure& failure, State state) {
  if (state == State::starting) return metrics::Restart::start_failed;
  if (failure.cause == Cause::crash) return metrics::Restart::crash;
  return failure.cause == Cause::hang ? metrics::Restart::hang : metrics::Restart::disconnected;
}

}  // namespace

std::shared_ptr<Instance> Instance::make(std::shared_ptr<Server> server, Scope scope) {
  auto& loop = server->context.loop;
  return {new Instance{std::move(server), std::move(scope)},
          [&loop](Instance* gone) { loop.retire(std::shared_ptr<Instance>{gone}); }};
}

Instance::Instance(std::shared_ptr<Server> server, Scope scope)
    : server_{std::move(server)},
      scope_{std::move(scope)},
      supervisor_{
          {server_->settings.health_interval, server_->settings.health_timeout, !server_->settings.program},
          static_cast<std::uint32_t>(rpc::Clock::now().time_since_epoch().count())},
      calls_{*server_,
             [this] {
               supervisor_.doubt(rpc::Clock::now());
               act(Action::none);
             }},
      supervision_{server_->context.loop, [this] { on_tick(); }},
      idleness_{server_->context.loop, [this] { on_idle(); }},
      listing_wait_{server_->context.loop, [this] { end_listing_wait(); }},
      resources_changed_{
          server_->context.loop, [this] {
            tell_watchers(protocol::OwnedMessage{protocol::notification(Method::resources_changed)});
          }} {
  ++server_->metrics.instances_in(counted_state_);
  server_->instances.insert(this);
  if (server_->context.cluster && scope_.whom && !server_->settings.stateless)
    shared_name_ = fmt::format("{}\n{}", server_->shared_name(), *scope_.whom);
  if (scope_.serves != config::Isolation::session) offer(server_->general_offer());
}

Instance::~Instance() {
  stop();
  server_->instances.erase(this);
  --server_->metrics.instances_in(counted_state_);
}

void Instance::watch(OwnerId owner, Watcher& watcher) { watchers_[owner] = &watcher; }

void Instance::unwatch(OwnerId owner) {
  watchers_.erase(owner);
  if (watchers_.empty()) note_use(rpc::Clock::now());
}

void Instance::offer(const std::shared_ptr<const protocol::Peer>& peer) {
  if (wishes_.offer) return;
  wishes_.offer = peer;
  listing_ = server_->stock_listing(*peer);
  if (listing_wait_.is_set())
    listing_wait_.at(listing_due_ = rpc::Clock::now() + server_->context.limits.first_list_wait);
  if (opening_) opening_->offer(peer);
}

void Instance::start() {
  if (state() == State::starting || state() == State::running) return;
  if (!server_->context.admit(*this)) return;
  const auto now = rpc::Clock::now();
  if (state() == State::stopped) {
    listing_wait_.at(listing_due_ = now + server_->context.limits.first_list_wait);
    note_use(now);
  }
  act(supervisor_.want(now));
}

void Instance::stop() {
  server_->context.dismiss(*this);
  if (residence_) residence_->leave();
  set_failure(std::nullopt);
  act(supervisor_.stop());
  calls_.fail_all({Cause::stopped, "was stopped"});
  fail_subscribers({Cause::stopped, "was stopped"});
  end_listing_wait();
}

void Instance::retry_now() {
  login_failure_.reset();
  const auto now = rpc::Clock::now();
  if (!supervisor_.is_wanted() || (!failure_ && is_listed_since_open_)) return;
  listing_wait_.at(listing_due_ = now + server_->context.limits.first_list_wait);
  if (lister_) {
    lister_->refresh();
  } else if (state() != State::starting) {
    act(supervisor_.relaunch(now));
  }
}

void Instance::restart_when_idle() {
  if (!supervisor_.is_wanted()) return;
  if (dialect_ && calls_.has_sent_for_clients()) {
    if (!std::exchange(is_restarting_, true)) calls_.hold();
    return;
  }
  act(supervisor_.relaunch(rpc::Clock::now()));
}

void Instance::act(Action action) {
  --server_->metrics.instances_in(counted_state_);
  ++server_->metrics.instances_in(counted_state_ = state());
  supervision_.at(supervisor_.next_tick());
  switch (action) {
    case Action::none: break;
    case Action::launch:
      if (server_->settings.program) {
        server_->context.start_in_turn(awaiting_turn_([this] { launch(); }));
      } else {
        launch();
      }
      break;
    case Action::close: close(); break;
    case Action::check_health: check_health(); break;
    case Action::report_hang: {
      const Failure hang{
          Cause::hang,
          fmt::format("hung: it did not answer a health check within {} (servers.{}.health_timeout)",
                      config::to_text(server_->settings.health_timeout), server_->name)};
      server_->end_hosted_program(hang);
      lose(hang);
      break;
    }
  }
}

void Instance::launch() {
  launched_at_ = rpc::Clock::now();
  try {
    link_ = server_->connect(*this);
  } catch (const std::runtime_error& error) {
    lose({Cause::start_failed, fmt::format("cannot start: {}", error.what())});
    return;
  }
  has_served_ = calls_.of_clients() > 0;
  open();
}

void Instance::open() {
  calls_.use(link_.get(), nullptr);
  opening_ = std::make_unique<Opening>(*server_, *link_, calls_, static_cast<Opening::Listener&>(*this));
  opening_->start(wishes_.offer);
}

void Instance::on_opened(protocol::Revision revision, Features features) {
  server_->context.loop.retire(std::move(opening_));
  features_ = std::move(features);
  opened_at_ = rpc::Clock::now();
  if (state() == State::starting) server_->metrics.start_time = opened_at_ - launched_at_;
  logging::info("{}: is up, and speaks MCP {}", server_->name, name_of(revision));
  set_failure(std::nullopt);
  supervisor_.ready(opened_at_);
  act(Action::none);

  const bool stateless = revision == protocol::stateless_revision;
  if (const auto& cluster = server_->context.cluster) {
    const auto session = stateless ? "" : link_->session_id().value_or(rpc::unguessable_id());
    calls_.origin = session.empty() ? "" : cluster->sealer.digest(session);
  }
  const DialectParts parts{*server_, *this, *link_, calls_, wishes_, features_, revision};
  dialect_ = stateless ? make_stateless_dialect(parts) : make_handshake_dialect(parts);
  lister_ = std::make_unique<Lister>(*server_, calls_, features_, stateless && server_->settings.endpoint,
                                     [this](ListingPtr listing) { on_listed(std::move(listing)); });
  calls_.hold();
  calls_.use(link_.get(), dialect_.get());
  // A child, and a session of HTTP+SSE, cannot be reached from another process.
  if (!shared_name_.empty() && !stateless && scope_.serves != config::Isolation::shared &&
      (server_->settings.program || server_->habits.needs_sse)) {
    residence_ = std::make_unique<Residence>(*server_, shared_name_, calls_, [this] {
      server_->context.loop.post(guard_([this] { restart_when_idle(); }));
    });
    if (calls_.of_clients() > 0) residence_->claim();
  }
  for (const auto& [subject, count] : wishes_.subscriptions) ask_to_subscribe(subject);
  dialect_->start([this] {
    lister_->refresh();
    calls_.release();
  });
  for (const auto& request : std::exchange(early_requests_, {})) dialect_->takes(request, 0);
  if (std::exchange(resources_missed_, false) && features_.resources) resources_changed_.in(0s);
}

void Instance::end_conversation() {
  calls_.use(link_.get(), nullptr);
  if (opening_) opening_->stop();
  server_->context.loop.retire(std::move(opening_));
  residence_.reset();
  lister_.reset();
  dialect_.reset();
  early_requests_.clear();
  is_changing_ = is_listed_since_open_ = is_restarting_ = false;
}

void Instance::close() {
  awaiting_turn_.renew();
  end_conversation();
  auto on_closed = guard_([this] { act(supervisor_.closed(rpc::Clock::now())); });
  calls_.fail_sent(failure_.value_or(Failure{Cause::stopped, "was stopped"}));
  calls_.use(nullptr, nullptr);
  if (link_) {
    server_->context.close(std::move(link_), on_closed);
  } else {
    server_->context.loop.post(on_closed);
  }
}

void Instance::on_lost(const Failure& failure) {
  if (opening_ && opening_->blame_probe()) {
    on_relaunch_needed();
  } else {
    lose(failure);
  }
}

void Instance::lose(const Failure& observed) {
  const auto failure = diagnose(observed, *server_);
  const auto was = state();
  const auto now = rpc::Clock::now();
  const auto action = supervisor_.lost(now);
  if (action == Action::none) return;
  server_->metrics.count(restart_reason(failure, was));
  if (was == State::starting) server_->habits.needs_sse = false;
  // A cause that stays the same is said once, and not at every try.
  const bool is_news = !failure_ || failure_->text != failure.text;
  logging::write(is_news ? logging::Level::warning : logging::Level::debug,
                 fmt::format("{}: {}. Trying again in {}", server_->name, failure.text,
                             config::to_text(supervisor_.restart_at() - now)));
  set_failure(failure);
  if (failure.cause == Cause::login_needed) login_failure_ = failure;
  server_->metrics.last_error = logging::without_secrets(failure.text);
  if (was == State::running && failure.cause == Cause::http_error) link_->condemn_session();
  resources_missed_ = resources_missed_ || was == State::running;
  act(action);
  if (was == State::starting || refusal()) {
    calls_.fail_all(failure);
    fail_subscribers(failure);
  }
  end_listing_wait();
}

void Instance::set_failure(std::optional<Failure> failure) {
  server_->metrics.failing_instances += (failure ? 1 : 0) - (failure_ ? 1 : 0);
  failure_ = std::move(failure);
  if (failure_) failure_->is_unrun = false;
}

void Instance::on_session_lost() {
  quick_rejoins_ = rpc::Clock::now() - opened_at_ < 1s ? quick_rejoins_ + 1 : 0;
  if (quick_rejoins_ > most_quick_rejoins) {
    quick_rejoins_ = 0;
    lose({Cause::disconnected, "forgets each session as soon as it has made it"});
    return;
  }
  logging::info("{}: has forgotten its session; opening another", server_->name);
  end_conversation();
  open();
}

void Instance::on_failed(CallId id, const Failure& failure) {
  if (failure.cause == Cause::login_needed) login_failure_ = failure;
  calls_.on_failed(id, failure);
  if (failure.cause != Cause::unreachable && failure.cause != Cause::http_error) return;
  if (calls_.find(health_check_) == nullptr && id != health_check_) supervisor_.doubt(rpc::Clock::now());
  act(Action::none);
}

void Instance::on_tick() {
  // A server that waits for a person may not answer anything else.
  const bool heard = std::exchange(heard_, false) || calls_.is_asking() || opening_;
  act(supervisor_.tick(rpc::Clock::now(), {heard, calls_.busy_until()}));
}

void Instance::check_health() {
  if (!dialect_) return;
  calls_.forget(health_check_, true);
  const auto on_answer = [this](const Answer& answer) {
    if (state() != State::running) return;
    // Any reply is a sign of life, an error too. While calls are in flight, they speak for themselves.
    if (answer.failure != nullptr && answer.failure->cause != Cause::rate_limited &&
        calls_.of_clients() == 0) {
      lose(*answer.failure);
      return;
    }
    heard_ = false;
    calls_.note_idle();
    supervisor_.health_confirmed(rpc::Clock::now());
    act(Action::none);
    // A server that never announces changes has its lists read again from time to time.
    if (lister_ && dialect_->health_check() != Method::ping && !features_.tools_change) lister_->refresh();
  };
  health_check_ = calls_.ask(dialect_->health_check(), "{}", on_answer, Calls::Haste::urgent);
}

void Instance::note_use(rpc::TimePoint now) {
  used_at_ = now;
  if (is_restarting_)
    server_->context.loop.post(guard_([this] { is_restarting_ ? restart_when_idle() : void(); }));
  if (const auto& idle_stop = server_->settings.idle_stop) idleness_.no_later_than(now + *idle_stop);
  if (scope_.linger && watchers_.empty()) idleness_.no_later_than(now + *scope_.linger);
}

void Instance::on_idle() {
  const auto now = rpc::Clock::now();
  if (state() == State::stopped) return;
  const bool in_use = calls_.of_clients() > 0 || !wishes_.subscriptions.empty() || listing_wait_.is_set();
  note_use(in_use ? now : used_at_);
  const auto& idle_stop = server_->settings.idle_stop;
  if ((idle_stop && now - used_at_ >= *idle_stop) || (is_unused() && now - used_at_ >= *scope_.linger)) {
    logging::info("{}: is idle, and is stopped until the next call", server_->name);
    idleness_.cancel();
    stop();
  }
}

}  // namespace upstream
