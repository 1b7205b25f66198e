// Who has authenticated. All callers without a token are one client.
#pragma once

#include <map>
#include <string>

#include "gateway/allowance.hpp"
#include "gateway/tasks.hpp"
#include "protocol/buffer.hpp"

namespace gateway {

using Instances = std::map<const upstream::Server*, std::shared_ptr<upstream::Instance>>;

struct Client {
  std::string name;  // empty for callers without a token
  std::size_t calls = 0;
  Allowance allowance{};
  protocol::Account account{};
  Instances instances{};  // of the servers with isolation = "client"
  Tasks tasks{};
};

}  // namespace gateway
