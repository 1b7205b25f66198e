// When an instance starts, is checked, is given up and starts again. Events and the time go in, and an
// action comes out; there is no I/O here.
//
//   stopped --want--> starting --ready--> running
//      ^                 |  ^                |
//      |          lost,  |  | tick           | lost, stop
//      |          stop   |  backing_off      |
//      |                 v  ^                |
//      +-----closed----- stopping <----------+
//
// A new child never starts before the old tree is gone, since it may need the same port or lock file.
#pragma once

#include <chrono>
#include <random>

#include "metrics/labels.hpp"
#include "rpc/loop.hpp"

namespace upstream {

class Supervisor {
 public:
  using State = metrics::State;

  enum class Action : std::uint8_t { none, launch, close, check_health, report_hang };

  struct Policy {
    rpc::Duration health_interval;
    rpc::Duration health_timeout;
    bool retries_on_demand = false;  // trying a remote server costs little, so a call cuts the wait short
    rpc::Duration first_delay = std::chrono::milliseconds{100};
    rpc::Duration longest_delay = std::chrono::seconds{30};
    rpc::Duration steady_after = std::chrono::seconds{10};
  };

  // What the instance has seen since the last tick.
  struct Activity {
    bool heard = false;           // any message at all
    rpc::TimePoint busy_until{};  // the last deadline of the calls that it may be working on
  };

  Supervisor(Policy policy, std::uint32_t seed)
      : policy_{policy}, delay_{policy.first_delay}, jitter_{seed} {}

  Action want(rpc::TimePoint now);
  void ready(rpc::TimePoint now);
  Action lost(rpc::TimePoint now);
  // Start afresh in another way. This is no failure.
  Action relaunch(rpc::TimePoint now);
  Action stop();
  Action closed(rpc::TimePoint now);

  Action tick(rpc::TimePoint now, Activity activity);
  // A call has timed out, or could not be sent.
  void doubt(rpc::TimePoint now);
  void health_confirmed(rpc::TimePoint now);

  State state() const { return state_; }
  // It has not been told to stop.
  bool is_wanted() const {
    return state_ == State::starting || state_ == State::running || restart_at_ != rpc::never;
  }
  rpc::TimePoint next_tick() const;
  // When the next launch is due, or `never`.
  rpc::TimePoint restart_at() const { return restart_at_; }

 private:
  Action launch(rpc::TimePoint now);
  Action close();

  Policy policy_;
  State state_ = State::stopped;
  rpc::Duration delay_;
  rpc::TimePoint launched_at_;
  rpc::TimePoint ready_at_;
  rpc::TimePoint restart_at_ = rpc::never;
  rpc::TimePoint check_at_;
  bool checking_ = false;
  bool doubted_ = false;
  std::minstd_rand jitter_;
};

}  // namespace upstream
