#include "gateway/allowance.hpp"

#include <algorithm>

namespace gateway {

std::optional<Allowance::Wait> Allowance::wait_for(std::span<const Limit> limits, rpc::TimePoint now) {
  if (full_at_.size() > buckets_before_pruning_) {
    std::erase_if(full_at_, [&](const auto& bucket) { return bucket.second <= now; });
    buckets_before_pruning_ = std::max(buckets_before_pruning_, 2 * full_at_.size());
  }

  std::optional<Wait> longest;
  for (const auto& [rate, bucket] : limits) {
    // A reload may have shortened the period.
    auto& full_at = full_at_[bucket];
    full_at = std::clamp<rpc::TimePoint>(full_at, now, now + rate->period);
    const auto wait = full_at + rate->interval() - rate->period - now;
    if (wait > (longest ? longest->time : rpc::Duration{})) longest = {rate, wait};
  }
  return longest;
}

void Allowance::count(std::span<const Limit> limits) {
  for (const auto& [rate, bucket] : limits) full_at_[bucket] += rate->interval();
}

bool Allowance::is_full(rpc::TimePoint now) const {
  return std::ranges::all_of(full_at_, [&](const auto& bucket) { return bucket.second <= now; });
}

}  // namespace gateway
