// What passes between the gateway and a keeper.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "os/container.hpp"
#include "os/spawn.hpp"

namespace os {

// A keeper's process name and whole command line, so that what is aimed at the gateway or at a server
// by name misses it.
inline constexpr std::string_view keeper_name = "mcp-keeper";

// A keeper's descriptors, after the three standard ones that it hands to the child.
inline constexpr int lifeline_descriptor = 3;  // closes when the gateway lets go or dies
inline constexpr int orders_descriptor = 4;

struct Orders {
  Command command;
  bool keep_descendants = false;
  bool only_clean_up = false;  // after a keeper that was killed
  std::size_t descriptor_limit = 0;
  std::optional<Container> container{};
};

std::string encode(const Orders& orders);
Orders decode_orders(std::string_view bytes);

}  // namespace os
