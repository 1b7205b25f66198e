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

  // Takes one call from every limit, or from none and tells how long to wait.
  std::optional<Wait> take(std::span<const Limit> limits, rpc::TimePoint now);

 private:
  // The generic cell rate algorithm: when each bucket will be full again.
  std::unordered_map<std::string, rpc::TimePoint> full_at_;
};

}  // namespace gateway
