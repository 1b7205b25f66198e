// Reads [cluster].
#pragma once

#include "config/variables.hpp"

namespace config {

store::ClusterSettings read_cluster(Table table, Variables& variables);

}  // namespace config
