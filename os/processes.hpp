// What /proc says of the processes on this machine.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace os {

struct Process {
  pid_t id = 0;
  pid_t parent = 0;
  std::string name;
  bool zombie = false;
  std::uint64_t started = 0;  // clock ticks since boot
  double cpu_seconds = 0;     // with that of the children that it has reaped
  std::uint64_t resident_bytes = 0;

  std::chrono::seconds age() const;
};

std::optional<Process> read_process(pid_t id);

// The program and its first argument that is no option. The rest may hold a secret.
std::string short_command(pid_t id);

// What each of its descriptors is open on, such as "pipe:[123]" or "socket:[456]".
std::vector<std::string> open_files(pid_t id);
std::string open_file(pid_t id, int descriptor);

// One reading of all processes. It is empty where /proc belongs to another PID namespace, whose ids
// would name the wrong processes.
class ProcessTable {
 public:
  ProcessTable();

  std::vector<Process> all() const;
  std::vector<Process> children_of(pid_t parent) const;
  std::vector<Process> descendants_of(pid_t root) const;

 private:
  std::unordered_multimap<pid_t, Process> by_parent_;
};

// Never signals a group, everyone, or init.
void signal_process(pid_t id, int signal);

// "exited with status 3" or "was killed by signal 9 (Killed)", from a status of wait().
std::string describe_exit(int status);

}  // namespace os
