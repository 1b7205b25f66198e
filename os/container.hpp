// The container behind `docker run` or `podman run`. It is the engine's child, so no signal reaches it.
#pragma once

#include <optional>

#include "os/spawn.hpp"

namespace os {

struct Container {
  Path id_file;
  bool owns_folder = false;         // the folder of `id_file` is ours to remove
  std::vector<std::string> engine;  // the command up to its verb, which says which engine to ask
};

// If the command runs a container, has it write the container's id to a file.
std::optional<Container> track_container(Command& command);

// The command that removes the container, or nothing if none was made.
std::optional<Command> removal_of(const Container& container, const Command& run);

void forget_container(const Container& container);

}  // namespace os
