#include "upstream/residence.hpp"

#include <fmt/format.h>

#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_claims = 1s;

// The key names the replica, and lasts for a day from its latest claim. It holds for 5 s of that.
constexpr std::string_view times = "local day, hold = 86400000, 5000 local home = redis.call('GET', key)";

enum class Verdict : std::uint8_t { ours, taken_over, refused };
constexpr std::string_view claim_script = R"(
  local is_others = home and home ~= ARGV[1]
  if is_others and redis.call('PTTL', key) > day - hold then return 2 end
  redis.call('SET', key, ARGV[1], 'PX', day)
  return is_others and 1 or 0)";
constexpr std::string_view yield_script =
    " if home == ARGV[1] then redis.call('PEXPIRE', key, day - hold) end";
constexpr std::string_view end_script = " if home == ARGV[1] then redis.call('DEL', key) end";

}  // namespace

Residence::Residence(Server& server, const std::string& instance_name, Calls& calls, rpc::Task on_moved)
    : server_{server},
      cluster_{*server.context.cluster},
      key_{cluster_.key("child", instance_name)},
      calls_{calls},
      on_moved_{std::move(on_moved)},
      renewal_{server.context.loop,
               [this] {
                 if (place_ == Place::here && calls_.has_sent_for_clients()) claim();
               }},
      listening_{
          cluster_.listen(key_, {[this](const std::string& /*news*/) { move_out(); },
                                 [this] { place_ = place_ == Place::here ? Place::unknown : place_; }})} {}

void Residence::claim() {
  const auto now = rpc::Clock::now();
  if (is_holding_ || (place_ == Place::here && now - claimed_at_ < time_between_claims)) return;
  claimed_at_ = now;
  renewal_.at(now + time_between_claims);
  is_holding_ = place_ != Place::here;
  if (is_holding_) calls_.hold();
  cluster_.run(std::string{times}.append(claim_script), key_, {cluster_.replica},
               guard_([this](const store::Reply* reply) { on_claimed(reply); }));
}

void Residence::on_claimed(const store::Reply* reply) {
  // Without Redis, what was last known holds.
  const auto verdict = reply != nullptr             ? static_cast<Verdict>(reply->integer)
                       : place_ == Place::elsewhere ? Verdict::refused
                                                    : Verdict::ours;
  const bool was_here = place_ == Place::here;
  if (verdict != Verdict::ours) {
    calls_.fail_queued(
        {Cause::other_replica,
         fmt::format(
             "{} Route each client to one replica, or set servers.{}.stateless = true if it keeps "
             "nothing between calls",
             verdict == Verdict::refused
                 ? "runs on another replica for this client, and was not called."
                 : "ran on another replica for this client, and what it kept there is lost. It was not "
                   "called, and the next call starts afresh here.",
             server_.name)});
  }
  if (verdict == Verdict::taken_over) cluster_.tell(key_, {});
  place_ = verdict == Verdict::refused ? Place::elsewhere : Place::here;
  if (std::exchange(is_holding_, false)) calls_.release();
  if (was_here && verdict != Verdict::ours) on_moved_();
}

void Residence::move_out() {
  if (std::exchange(place_, Place::elsewhere) != Place::elsewhere) on_moved_();
}

void Residence::leave() {
  auto& context = server_.context;
  cluster_.run(std::string{times}.append(context.is_stopping() ? yield_script : end_script), key_,
               {cluster_.replica}, [held = context.postpone_end()](const store::Reply* /*reply*/) {});
}

}  // namespace upstream
