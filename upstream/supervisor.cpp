#include "upstream/supervisor.hpp"

#include <algorithm>
#include <utility>

namespace upstream {

using Action = Supervisor::Action;

Action Supervisor::want(rpc::TimePoint now) {
  if (state_ == State::stopped) return launch(now);
  if (state_ == State::stopping && restart_at_ == rpc::never) restart_at_ = now;
  if (policy_.retries_on_demand && restart_at_ != rpc::never) {
    restart_at_ = std::min(restart_at_, launched_at_ + policy_.first_delay);
  }
  return Action::none;
}

Action Supervisor::launch(rpc::TimePoint now) {
  state_ = State::starting;
  launched_at_ = now;
  restart_at_ = rpc::never;
  return Action::launch;
}

void Supervisor::ready(rpc::TimePoint now) {
  if (std::exchange(state_, State::running) != State::running) ready_at_ = now;
  health_confirmed(now);
}

Action Supervisor::lost(rpc::TimePoint now) {
  if (state_ != State::starting && state_ != State::running) return Action::none;
  // Only a steady run earns a quick restart, so a crash loop slows down.
  if (state_ == State::running && now - ready_at_ >= policy_.steady_after) delay_ = policy_.first_delay;
  // The jitter keeps instances that failed together from coming back together.
  const auto spread = std::uniform_int_distribution<rpc::Duration::rep>{0, delay_.count() / 4}(jitter_);
  restart_at_ = now + delay_ - rpc::Duration{spread};
  delay_ = std::min(delay_ * 2, policy_.longest_delay);
  return close();
}

Action Supervisor::relaunch(rpc::TimePoint now) {
  restart_at_ = now;
  return state_ == State::starting || state_ == State::running ? close() : Action::none;
}

Action Supervisor::stop() {
  restart_at_ = rpc::never;
  if (state_ == State::backing_off) state_ = State::stopped;
  return state_ == State::starting || state_ == State::running ? close() : Action::none;
}

Action Supervisor::close() {
  state_ = State::stopping;
  return Action::close;
}

Action Supervisor::closed(rpc::TimePoint now) {
  state_ = restart_at_ == rpc::never ? State::stopped : State::backing_off;
  return tick(now, {});
}

Action Supervisor::tick(rpc::TimePoint now, Activity activity) {
  if (now < next_tick()) return Action::none;
  if (state_ == State::backing_off) return launch(now);

  if (activity.heard && (checking_ || !doubted_)) {
    health_confirmed(now);
    return Action::none;
  }
  if (checking_) return Action::report_hang;
  // A server with one thread cannot answer until it has finished the calls that came before the check.
  // Later calls excuse nothing, or steady traffic would keep a hung child for ever.
  checking_ = true;
  check_at_ = std::max(now + policy_.health_timeout, activity.busy_until);
  return Action::check_health;
}

void Supervisor::doubt(rpc::TimePoint now) {
  if (state_ != State::running || checking_) return;
  doubted_ = true;
  check_at_ = now;
}

void Supervisor::health_confirmed(rpc::TimePoint now) {
  checking_ = doubted_ = false;
  check_at_ = now + policy_.health_interval;
}

rpc::TimePoint Supervisor::next_tick() const {
  if (state_ == State::running) return check_at_;
  return state_ == State::backing_off ? restart_at_ : rpc::never;
}

}  // namespace upstream
