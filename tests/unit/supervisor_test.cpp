#include "upstream/supervisor.hpp"

#include "tests/unit/catch.hpp"

using namespace std::chrono_literals;
using upstream::Supervisor;
using Action = Supervisor::Action;
using State = Supervisor::State;

namespace {

// A supervisor, and a clock that moves only when told.
struct Supervised {
  explicit Supervised(bool on_demand = false)
      : supervisor{{.health_interval = 30s, .health_timeout = 15s, .retries_on_demand = on_demand}, 1} {
    REQUIRE(supervisor.want(now) == Action::launch);
  }

  Action tick(Supervisor::Activity activity = {}) {
    return supervisor.tick(now = supervisor.next_tick(), activity);
  }

  rpc::Duration delay_after_failure() {
    const auto failed_at = now;
    REQUIRE(supervisor.lost(now) == Action::close);
    REQUIRE(supervisor.closed(now) == Action::none);
    REQUIRE(tick() == Action::launch);
    return now - failed_at;
  }

  rpc::TimePoint now{1000h};
  Supervisor supervisor;
};

}  // namespace

TEST_CASE("restarts back off to a cap, never give up, and are quick again only after a steady run") {
  Supervised child;
  rpc::Duration longest = 100ms;
  for (int failure = 0; failure < 40; ++failure) {
    const auto delay = child.delay_after_failure();
    REQUIRE(delay <= longest);
    REQUIRE(delay >= longest * 3 / 4);
    longest = std::min<rpc::Duration>(longest * 2, 30s);
  }
  child.supervisor.ready(child.now);
  child.now += 9s;
  CHECK(child.delay_after_failure() > 20s);
  child.supervisor.ready(child.now);
  child.now += 10s;
  CHECK(child.delay_after_failure() <= 100ms);
}

TEST_CASE("a new child waits for the old tree to be gone") {
  Supervised child;
  child.supervisor.lost(child.now);
  CHECK(child.supervisor.tick(child.now += 1min, {}) == Action::none);
  CHECK(child.supervisor.closed(child.now) == Action::launch);
}

TEST_CASE("a call cuts short the wait for a remote server, and not for a child") {
  const bool is_remote = GENERATE(true, false);
  Supervised server{is_remote};
  for (int failure = 0; failure < 10; ++failure) server.delay_after_failure();
  server.supervisor.lost(server.now);
  server.supervisor.closed(server.now);
  server.supervisor.want(server.now += 1s);
  CHECK((server.supervisor.next_tick() <= server.now) == is_remote);
}

TEST_CASE("a stop holds in every state") {
  Supervised child;
  const int steps = GENERATE(0, 1, 2, 3);
  if (steps > 0) child.supervisor.ready(child.now);
  if (steps > 1) child.supervisor.lost(child.now);
  if (steps > 2) child.supervisor.closed(child.now);
  CHECK(child.supervisor.stop() == (steps < 2 ? Action::close : Action::none));
  if (steps < 3) CHECK(child.supervisor.closed(child.now += 1h) == Action::none);
  CHECK(child.supervisor.state() == State::stopped);
  CHECK(child.supervisor.next_tick() == rpc::never);
}

TEST_CASE("health checks") {
  Supervised child;
  child.supervisor.ready(child.now);
  const auto start = child.now;

  SECTION("a child that is heard from is not checked") {
    for (int round = 0; round < 5; ++round) CHECK(child.tick({.heard = true}) == Action::none);
  }
  SECTION("a silent child is checked, and then given up") {
    CHECK(child.tick() == Action::check_health);
    CHECK(child.tick() == Action::report_hang);
    CHECK(child.now - start == 45s);
  }
  SECTION("a busy child has until its call's deadline, which later calls do not move") {
    CHECK(child.tick({.busy_until = start + 10min}) == Action::check_health);
    CHECK(child.tick({.busy_until = start + 19min}) == Action::report_hang);
    CHECK(child.now - start == 10min);
  }
  SECTION("any message clears a check") {
    CHECK(child.tick() == Action::check_health);
    CHECK(child.tick({.heard = true}) == Action::none);
  }
  SECTION("a timeout brings the check forward") {
    child.supervisor.doubt(start + 1s);
    CHECK(child.tick({.heard = true}) == Action::check_health);
    CHECK(child.now - start == 1s);
  }
}
