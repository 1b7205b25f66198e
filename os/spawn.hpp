// Starts one program. The only user of Boost.Process.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "os/files.hpp"
#include "os/self.hpp"

namespace os {

struct Command {
  Path program;
  std::vector<std::string> arguments;  // from the one that names the program
  Environment environment;
  Path folder{};  // empty: this process's
};

// The program that a shell with this PATH would run. Empty if there is none.
Path find_program(const std::string& name, const Environment& environment);

// The child has a session of its own, default signals, and `descriptors` as its 0, 1, 2... and no others.
// The caller reaps it, even one that failed to start. Throws std::system_error.
pid_t spawn(const Command& command, const std::vector<int>& descriptors);

// Runs it to its end with this process's stderr for all its output. Returns whether it succeeded.
bool run(const Command& command);

Path own_program();

}  // namespace os
