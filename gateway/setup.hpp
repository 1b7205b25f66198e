// One reading of the config as one kind of client meets it: the servers that it can reach, each with the
// live Server that holds its credentials, and the profiles that narrow them. It never changes.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "config/config.hpp"

namespace upstream {
class Server;
}

namespace gateway {

// A server's place in a setup, and in every list made from it.
using Seat = std::size_t;

struct Setup {
  explicit Setup(std::shared_ptr<const config::Config> whole) : whole{std::move(whole)} {}

  const config::Server& rules(Seat seat) const { return *seated[seat]; }
  std::optional<Seat> seat_of(std::string_view server) const {
    const auto found = std::ranges::lower_bound(seated, server, std::less{}, &config::Server::name);
    if (found == seated.end() || (*found)->name != server) return std::nullopt;
    return found - seated.begin();
  }

  std::shared_ptr<const config::Config> whole;
  const config::Config& config = *whole;
  std::vector<const config::Server*> seated;
  std::vector<std::shared_ptr<upstream::Server>> servers;

  // A client has what any of these admits. With none, it has all that the servers' rules leave.
  std::vector<const config::Profile*> profiles;
  // What those come to together.
  const config::Rate* rate = nullptr;
  std::size_t most_calls = 0;
  bool searches = false;
};

using SetupPtr = std::shared_ptr<const Setup>;

}  // namespace gateway
