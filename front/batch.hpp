// A JSON-RPC batch, which 2025-03-26 allows: its replies go out together.
#pragma once

#include <functional>

#include "front/outlet.hpp"

namespace front {

using Receive = std::function<void(const protocol::Message&, const OutletPtr&)>;

// Each member is scanned and received like any other message. Returns false if no reply will come.
bool receive_batch(const protocol::Message& batch, const OutletPtr& outlet, const Receive& receive);

}  // namespace front
