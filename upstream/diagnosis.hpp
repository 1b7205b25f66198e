// Adds the likely cause and its fix to a failure. The log and `doctor` both tell what this finds.
#pragma once

#include "upstream/server.hpp"

namespace upstream {

Failure diagnose(Failure failure, const Server& server);

}  // namespace upstream
