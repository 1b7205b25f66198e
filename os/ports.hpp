// Which process listens on which TCP port.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace os {

// "process 12 (node app.js), started 40 s ago, child of process 1 (systemd)", or nothing if the port is free.
std::optional<std::string> describe_port_holder(std::uint16_t port);

// The ports on which the descendants of a process listen.
std::vector<std::uint16_t> ports_under(pid_t root);

}  // namespace os
