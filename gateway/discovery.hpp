// discovery = "search": four tools in place of the whole list.
#pragma once

#include "gateway/call.hpp"

namespace gateway {

// The result of tools/list.
std::string_view discovery_tools();

// If the call is to one of the four, answers it or turns it into the call that it stands for, and
// returns true.
bool serve_discovery(Call& call);

}  // namespace gateway
