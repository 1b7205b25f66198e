// Reads [tracing], and OpenTelemetry's usual variables where it is silent.
#pragma once

#include "config/variables.hpp"

namespace config {

std::optional<metrics::TraceSettings> read_tracing(Table table, Variables& variables);

}  // namespace config
