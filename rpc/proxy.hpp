// Which proxy the usual environment variables choose for a URL.
#pragma once

#include <optional>

#include "os/self.hpp"
#include "rpc/url.hpp"

namespace rpc {

// Loopback always goes direct. Throws std::runtime_error if the variable that applies is no http:// URL.
std::optional<Url> proxy_for(const Url& url, const os::Environment& environment);

}  // namespace rpc
