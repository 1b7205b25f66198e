// The last steps before a call goes to its server: the rules for its arguments, and the rate limits.
#pragma once

#include "gateway/call.hpp"

namespace gateway {

// Each returns whether the call may go on now. If not, it has ended, or it will be routed again.
bool passes_tool_rules(Call& call, const Route& route);
bool passes_rate_limits(Call& call, const Route* route);

}  // namespace gateway
