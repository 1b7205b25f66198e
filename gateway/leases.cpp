#include "gateway/leases.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace gateway {
namespace {

// Allowance's algorithm, for many calls at once. Arguments: the period in milliseconds, the calls in a
// period, and the calls wanted. It gives the calls granted, and the microseconds until there is one more.
constexpr std::string_view lease_script = R"(
  local period = tonumber(ARGV[1])
  local interval = period / ARGV[2]
  local debt = math.min(math.max((redis.call('GET', key) or 0) - now, 0), period)
  local granted = math.min(ARGV[3], math.floor((period - debt) / interval + 1e-6))
  debt = debt + granted * interval
  redis.call('SET', key, now + debt, 'PX', math.ceil(debt) + 1)
  return {granted, math.ceil(math.max(debt + interval - period, 0) * 1000)})";

std::size_t batch_of(const config::Rate& rate) { return std::max<std::size_t>(rate.count / 20, 1); }

}  // namespace

std::vector<rpc::Task>* Leases::ask_if_short(Limits limits, rpc::TimePoint now) {
  constexpr std::size_t usual_buckets = 10'000;
  if (leases_.size() > usual_buckets)
    std::erase_if(leases_, [](const auto& each) { return !each.second.is_asking; });
  if (cluster_.is_down()) return nullptr;
  const auto is_spent = [&](const Allowance::Limit& limit) { return leases_[limit.bucket].is_spent(now); };
  if (std::ranges::any_of(limits, is_spent)) return nullptr;
  for (const auto& limit : limits) {
    auto& lease = leases_[limit.bucket];
    if (lease.calls > 0) continue;
    ask(limit, lease, batch_of(*limit.rate));
    return &lease.waiting;
  }
  return nullptr;
}

std::optional<Allowance::Wait> Leases::take(Limits limits, rpc::TimePoint now) {
  if (cluster_.is_down()) return std::nullopt;
  for (const auto& [rate, bucket] : limits) {
    if (const auto& lease = leases_[bucket]; lease.is_spent(now))
      return Allowance::Wait{rate, lease.spent_until - now};
  }
  for (const auto& limit : limits) {
    auto& lease = leases_[limit.bucket];
    const auto batch = batch_of(*limit.rate);
    if (--lease.calls < batch / 4 && now >= lease.spent_until) ask(limit, lease, batch - lease.calls);
  }
  return std::nullopt;
}

void Leases::ask(const Allowance::Limit& limit, Lease& lease, std::size_t wanted) {
  if (std::exchange(lease.is_asking, true)) return;
  const auto period = std::chrono::ceil<std::chrono::milliseconds>(limit.rate->period);
  cluster_.run(lease_script, cluster_.key("rate", fmt::format("{}\n{}", limit.bucket, client_)),
               {std::to_string(period.count()), std::to_string(limit.rate->count), std::to_string(wanted)},
               guard_([&lease](const store::Reply* reply) {
                 lease.is_asking = false;
                 if (reply != nullptr) {
                   lease.calls += reply->elements.at(0).integer;
                   lease.spent_until =
                       rpc::Clock::now() + std::chrono::microseconds{reply->elements.at(1).integer};
                 }
                 for (const auto& resume : std::exchange(lease.waiting, {})) resume();
               }));
}

}  // namespace gateway
