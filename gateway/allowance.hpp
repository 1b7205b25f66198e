// What one client has used of its rate limits.
#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "config/policy.hpp"
#include "rpc/loop.hpp"

namespace gateway {

class Allowance {
 public:
  struct Limit {
    const config::Rate* rate;
    std::string bucket;  // what it counts: all calls, or one tool's
  };
  struct Wait {
    const config::Rate* rate;
    rpc::Duration time;
  };

  // How long until every limit has room for a call. Nothing if they have now.
  std::optional<Wait> wait_for(std::span<const Limit> limits, rpc::TimePoint now);
  // Follows a wait_for() that gave nothing.
  void count(std::span<const Limit> limits);
  bool is_full(rpc::TimePoint now) const;

 private:
  // The generic cell rate algorithm: when each bucket will be full again.
  std::unordered_map<std::string, rpc::TimePoint> full_at_;
  std::size_t buckets_before_pruning_ = 10'000;
};

}  // namespace gateway
