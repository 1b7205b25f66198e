// The time of day, for what is stored or compared with another machine's.
#pragma once

#include <chrono>
#include <cstdint>

namespace rpc {

inline std::int64_t seconds_since_1970() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

}  // namespace rpc
