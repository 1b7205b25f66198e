#include "config/config.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "config/table.hpp"
#include "os/spawn.hpp"
#include "protocol/names.hpp"

namespace config {

const Profile* Config::profile(std::string_view name) const {
  const auto found = std::ranges::find(profiles, name, &Profile::name);
  return found != profiles.end() ? &*found : nullptr;
}

const Client* Config::client(std::string_view name) const {
  const auto found = std::ranges::lower_bound(clients, name, std::less{}, &Client::name);
  return found != clients.end() && found->name == name ? &*found : nullptr;
}

os::Path locate(const os::Path& given) {
  if (!given.empty()) return given;
  const auto named = os::variable("MCP_GATEWAY_CONFIG").value_or("");
  return named.empty() ? os::config_home() / "mcp-gateway" / "gateway.toml" : os::Path{named};
}

std::string obstacle(const std::string& server, const Connection& connection) {
  if (!connection.problem.empty() || !connection.program) return connection.problem;
  const auto& program = *connection.program;
  std::error_code ignored;
  if (!std::filesystem::is_directory(program.cwd, ignored)) {
    return fmt::format("{} is not a folder. Make it, or change servers.{}.cwd", program.cwd.string(), server);
  }
  if (!os::find_program(program.command, program.environment).empty()) return {};
  if (program.command.find(' ') != std::string::npos && !std::filesystem::exists(program.command, ignored)) {
    return fmt::format(
        "command \"{} ...\" was not found. No shell splits it: put its arguments in servers.{}.args",
        program.command.substr(0, program.command.find(' ')), server);
  }
  if (program.command.starts_with('/')) {
    return fmt::format(
        "command \"{}\" {}. Put that right, or change servers.{}.command", program.command,
        std::filesystem::exists(program.command, ignored) ? "is not executable" : "does not exist", server);
  }
  return fmt::format("command \"{}\" is not on PATH. Install it, or set servers.{}.command to its full path",
                     program.command, server);
}

bool is_fit_name(std::string_view name) {
  return !name.empty() && protocol::is_plain_name(name) && name.find("__") == std::string::npos &&
         !name.ends_with('_');
}

std::string with_tables(std::string text, std::string tables, const os::Path& file) {
  if (!text.empty()) tables.insert(0, text.ends_with('\n') ? "\n" : "\n\n");
  if (text.find("\r\n") != std::string::npos) boost::replace_all(tables, "\n", "\r\n");
  text += tables;
  try {
    Table::parse(text, file.string());
  } catch (const Error&) {
    throw Error{
        fmt::format("{} has its servers or clients in an inline table, to which nothing can be added. "
                    "Give each a [table] of its own.",
                    file.string())};
  }
  return text;
}

std::string to_text(std::chrono::nanoseconds duration) {
  const auto rounded = std::chrono::round<Duration>(duration);
  for (const auto& [unit, name] : {std::pair{Duration{1h}, "h"}, {1min, "m"}, {1s, "s"}}) {
    if (rounded >= unit && rounded % unit == 0ms) return fmt::format("{}{}", rounded / unit, name);
  }
  return fmt::format("{}ms", rounded.count());
}

}  // namespace config
