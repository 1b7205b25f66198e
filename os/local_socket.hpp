// Unix sockets in the runtime folder, on which one user's gateways ask each other things.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "os/files.hpp"

namespace os {

// In place of any socket of that name. Throws std::system_error.
Fd listen_locally(const Path& socket);

// Sends one line to each socket, and reads each answer to its end. It blocks. One that is dead has an
// empty answer, and one that has not finished in time has none.
std::vector<std::optional<std::string>> ask_locally(const std::vector<Path>& sockets, const std::string& line,
                                                    std::chrono::milliseconds limit);

}  // namespace os
