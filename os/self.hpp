// This process: its environment, limits, heap and standard streams.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "os/fd.hpp"

namespace os {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment environment();
std::optional<std::string> variable(const char* name);

// Ignores SIGPIPE, raises the limit on descriptors and tunes the heap.
void prepare_process();

// A thread that takes no signals and that nothing waits for.
void start_thread(std::function<void()> work);
// For a thread that needs only the standard streams. While threads share their descriptors, the kernel
// counts references at every read and write.
void stop_sharing_descriptors();
void set_blocked(int signal, bool blocked);

std::size_t descriptor_limit();
std::size_t inherited_descriptor_limit();

// The clock of std::chrono::steady_clock, as of the kernel's latest tick.
std::chrono::nanoseconds coarse_monotonic_time();

// Gives the system back the memory that the heap has kept for reuse.
void trim_heap();

// Blocks until all is written, even if a peer has made stderr non-blocking. Errors are dropped.
void write_to_stderr(std::string_view bytes);

// The width of a standard stream, if it is a terminal.
std::optional<std::size_t> terminal_columns(int stream = STDOUT_FILENO);

// Lends stdin and stdout to the event loop, and puts back the flags that they share with other programs.
class StandardStreams {
 public:
  StandardStreams();
  ~StandardStreams();
  StandardStreams(const StandardStreams&) = delete;
  StandardStreams& operator=(const StandardStreams&) = delete;

  Fd input() const;
  Fd output() const;

 private:
  std::array<int, 2> flags_;
};

}  // namespace os
