#include "load/usage.hpp"

#include <ctime>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

double status_field(const std::filesystem::path& task, std::string_view key) {
  std::ifstream status{task / "status"};
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key)) return std::stod(line.substr(key.size()));
  }
  return 0;  // A thread may end while it is being read.
}

}  // namespace

Usage usage_of(pid_t pid) {
  // This clock counts nanoseconds, where /proc/PID/stat counts ticks of 10 ms.
  clockid_t clock{};
  timespec cpu{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &cpu) != 0) {
    throw std::runtime_error{"the measured process is gone"};
  }
  const auto process = std::filesystem::path{"/proc"} / std::to_string(pid);
  Usage usage{.cpu = std::chrono::seconds{cpu.tv_sec} + std::chrono::nanoseconds{cpu.tv_nsec},
              .resident_bytes = 1024 * status_field(process, "VmRSS:"),
              .peak_bytes = 1024 * status_field(process, "VmHWM:")};
  for (const auto& thread : std::filesystem::directory_iterator{process / "task"}) {
    usage.wake_ups += status_field(thread, "voluntary_ctxt_switches:");
  }
  return usage;
}

}  // namespace bench
