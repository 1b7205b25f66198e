// gateway.lock, which lies beside the config.
#pragma once

#include "config/config.hpp"

namespace config {

os::Path lock_file_for(const os::Path& config_file);

// Nothing if there is no such file. Throws Error if it cannot be read, since that must not unpin anything.
std::optional<Pins> read_pins(const os::Path& file);
std::string to_text(const Pins& pins);

}  // namespace config
