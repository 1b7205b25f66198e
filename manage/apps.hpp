// The apps that start MCP servers: where each keeps them, and how it writes them.
#pragma once

#include <string>
#include <vector>

#include "os/files.hpp"

namespace manage {

inline constexpr const char* entry_name = "gateway";

enum class Syntax : std::uint8_t {
  none,
  braces,  // ${NAME} and ${NAME:-default}
  shell,   // those, and $NAME
  editor,  // ${env:NAME}, ${workspaceFolder} and so on
};

struct App {
  // The one that exists, or else the first.
  os::Path user_file() const;

  std::string name;
  os::Path folder;                   // of its settings for the user
  std::vector<os::Path> user_files;  // absolute
  os::Path project_file;             // empty if it has none
  std::string servers_key;
  Syntax syntax;
  std::string url_key;  // empty if its file takes no remote servers
  bool states_type;
};

const std::vector<App>& apps();
std::string app_names();
// Throws config::Error.
const App& app_named(const std::string& name);

}  // namespace manage
