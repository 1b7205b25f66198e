// Reads servers.NAME.oauth and [auth].
#pragma once

#include "config/variables.hpp"

namespace config {

auth::OAuthSettings read_oauth(Table table, bool has_issuer, Variables& variables);
auth::IssuerSettings read_auth(Table table, const Config& config, Variables& variables);

}  // namespace config
