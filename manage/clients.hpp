// Clients of a resident gateway that the commands make for themselves.
#pragma once

#include "config/config.hpp"
#include "manage/draft.hpp"

namespace manage {

struct Pass {
  std::string token;
  os::Path file;  // where it is kept, for the owner only
};

// The pass that was made under this name before, if the config still honours it with this profile.
// Otherwise a new one, with a new client in the draft.
Pass pass_for(const std::string& name, const std::optional<std::string>& profile,
              const config::Config& config, Draft& draft);

}  // namespace manage
