// Reads [servers.NAME.tools] and [profiles].
#pragma once

#include "config/variables.hpp"

namespace config {

Filter read_filter(Table table);
Filter read_uri_filter(const Table& table);
std::vector<ToolRule> read_tool_rules(Table tools, Variables& variables);
// `servers` are the names of all that the config has, enabled or not.
std::vector<Profile> read_profiles(Table profiles, const std::vector<std::string>& servers);

}  // namespace config
