// The gateways that one user runs on one machine. Each holds a numbered slot, and answers on its socket.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/files.hpp"

namespace store {

struct Slot {
  int number = 0;
  os::Fd lock;
  os::Path socket;
};

// The lowest that is free. Throws std::system_error, as under a home that is read-only.
Slot take_slot();

struct Answers {
  std::vector<std::string> texts;
  std::vector<int> silent_slots;
};

// Puts a question to the gateways in all slots but `own`, by slot. It blocks, for two seconds at most.
Answers ask_gateways(const std::string& question, std::optional<int> own = std::nullopt);

}  // namespace store
