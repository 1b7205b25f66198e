// What a process has used so far: all of its threads, none of its children.
#pragma once

#include <sys/types.h>

#include <chrono>

namespace bench {

struct Usage {
  std::chrono::duration<double> cpu{};  // user and kernel
  double resident_bytes = 0;
  double peak_bytes = 0;
  double wake_ups = 0;
};

Usage usage_of(pid_t pid);

}  // namespace bench
