// One reading of the config, with a live Server for each of its servers. It never changes.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "config/config.hpp"

namespace upstream {
class Server;
}

namespace gateway {

// A server's place in `Setup::servers`, in `config.servers`, and in every list made from them.
using Seat = std::size_t;

struct Setup {
  const config::Server& rules(Seat seat) const { return config.servers[seat]; }
  std::optional<Seat> seat_of(std::string_view server) const {
    const auto found = std::ranges::lower_bound(config.servers, server, std::less{}, &config::Server::name);
    if (found == config.servers.end() || found->name != server) return std::nullopt;
    return found - config.servers.begin();
  }

  config::Config config;
  std::vector<std::shared_ptr<upstream::Server>> servers;
};

using SetupPtr = std::shared_ptr<const Setup>;

}  // namespace gateway
