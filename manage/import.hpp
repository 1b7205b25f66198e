// `import`: adds apps' servers to gateway.toml.
#pragma once

#include <string>
#include <vector>

#include "os/files.hpp"

namespace manage {

// With no files, it reads those of every app. Returns false if one could not be read. Throws config::Error.
bool import_servers(const os::Path& config_file, const std::vector<std::string>& files, bool dry_run);

}  // namespace manage
