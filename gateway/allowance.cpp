#include "gateway/allowance.hpp"

#include <algorithm>

namespace gateway {

std::optional<Allowance::Wait> Allowance::take(std::span<const Limit> limits, rpc::TimePoint now) {
  constexpr std::size_t usual_buckets = 10'000;
  if (full_at_.size() > usual_buckets)
    std::erase_if(full_at_, [&](const auto& bucket) { return bucket.second <= now; });

  std::optional<Wait> longest;
  for (const auto& [rate, bucket] : limits) {
    // A reload may have shortened the period.
    auto& full_at = full_at_[bucket];
    full_at = std::clamp<rpc::TimePoint>(full_at, now, now + rate->period);
    const auto wait = full_at + rate->interval() - rate->period - now;
    if (wait > (longest ? longest->time : rpc::Duration{})) longest = {rate, wait};
  }
  if (longest) return longest;
  for (const auto& [rate, bucket] : limits) full_at_[bucket] += rate->interval();
  return std::nullopt;
}

}  // namespace gateway
