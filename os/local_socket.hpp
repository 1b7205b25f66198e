// Unix sockets in the runtime folder, on which one user's gateways ask each other things.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "os/files.hpp"

namespace os {

// In place of any socket of that name. Throws std::system_error.
Fd listen_locally(const Path& socket);

// Sends one line to each socket, and reads each answer to its end. It blocks. Those that are dead or
// have nothing to say are left out. One that has not finished in time gives an empty answer.
std::vector<std::string> ask_locally(const std::vector<Path>& sockets, const std::string& line,
                                     std::chrono::milliseconds limit);

}  // namespace os
