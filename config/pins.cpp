#include "config/pins.hpp"

#include <fmt/format.h>

#include "config/table.hpp"
#include "protocol/compose.hpp"

namespace config {
namespace {

constexpr int format_version = 1;

}  // namespace

os::Path lock_file_for(const os::Path& config_file) { return config_file.parent_path() / "gateway.lock"; }

std::optional<Pins> read_pins(const os::Path& file) {
  std::error_code unreachable;
  if (!std::filesystem::exists(std::filesystem::symlink_status(file, unreachable))) return std::nullopt;
  const auto text = read_text(file);
  const auto document = protocol::Json::parse(text);
  const auto servers = document["servers"];
  if (document["version"].integer() != format_version || !servers.is_object()) {
    throw Error{
        fmt::format("{} is not a lock file of version {}. Restore it, or remove it and run: mcp-gateway lock",
                    file.string(), format_version)};
  }
  Pins pins;
  for (const auto& [server, tools] : servers.members()) {
    auto& pinned = pins[server.string()];
    for (const auto& [tool, definition] : tools.members()) pinned[tool.string()] = canonical(definition);
  }
  return pins;
}

std::string to_text(const Pins& pins) {
  std::string servers;
  for (const auto& [server, pinned] : pins) {
    std::string tools;
    for (const auto& [tool, definition] : pinned)
      protocol::add_item(tools, protocol::quote(tool) + ':' + definition);
    protocol::add_item(servers, fmt::format("{}:{{{}}}", protocol::quote(server), tools));
  }
  return canonical(
             protocol::Json{fmt::format(R"({{"version":{},"servers":{{{}}}}})", format_version, servers)}) +
         '\n';
}

}  // namespace config
