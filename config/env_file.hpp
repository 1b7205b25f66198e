// Files of NAME=value lines.
#pragma once

#include <string>
#include <string_view>

#include "os/self.hpp"

namespace config {

bool is_variable_name(std::string_view name);

// Takes comments, `export` and quotes as shells and dotenv do, and expands nothing. Throws Error, which
// never shows a value.
os::Environment parse_env_file(std::string_view text, const std::string& file_name);

}  // namespace config
