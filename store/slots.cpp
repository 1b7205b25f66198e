#include "store/slots.hpp"

#include <fmt/format.h>

#include "os/local_socket.hpp"

namespace store {
namespace {

os::Path file_of(int slot, std::string_view kind) {
  return os::runtime_folder() / fmt::format("slot-{}.{}", slot, kind);
}

}  // namespace

Slot take_slot() {
  for (int number = 0;; ++number) {
    if (auto lock = os::try_lock(file_of(number, "lock")))
      return {number, std::move(lock), file_of(number, "socket")};
  }
}

Answers ask_gateways(const std::string& question, std::optional<int> own) try {
  std::vector<int> slots;
  std::vector<os::Path> sockets;
  // Lock files are never removed, so they run from 0 without a gap.
  for (int number = 0; std::filesystem::exists(file_of(number, "lock")); ++number) {
    if (number == own) continue;
    slots.push_back(number);
    sockets.push_back(file_of(number, "socket"));
  }
  Answers answers;
  auto slot = slots.begin();
  for (auto& text : os::ask_locally(sockets, question, std::chrono::seconds{2})) {
    if (!text) answers.silent_slots.push_back(*slot);
    if (text && !text->empty()) answers.texts.push_back(std::move(*text));
    ++slot;
  }
  return answers;
} catch (const std::system_error&) {
  return {};
}

}  // namespace store
