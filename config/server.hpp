// Reads one [servers.NAME] table.
#pragma once

#include "config/variables.hpp"

namespace config {

// Nothing if the server is disabled, or belongs to another project.
std::optional<Server> read_server(Table& servers, const std::string& name, bool has_issuer,
                                  Variables& variables);

// Reads [clients.CLIENT.servers.NAME]. `server` is null if it is not enabled here.
Connection with_credentials(Table table, const Server* server, Variables& variables);

std::map<std::string, std::string> read_headers(Table table, Variables& variables);

// Throws Error unless the key is fit to name a server or a client.
void check_name(const Table& table, const std::string& name);

}  // namespace config
