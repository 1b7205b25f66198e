// Who has authenticated. All callers without a token are one client.
#pragma once

#include <map>
#include <set>
#include <string>

#include "gateway/leases.hpp"
#include "gateway/tasks.hpp"
#include "protocol/buffer.hpp"

namespace gateway {

using Instances = std::map<const upstream::Server*, std::shared_ptr<upstream::Instance>>;

struct Client {
  explicit Client(std::string name) : name{std::move(name)} {}

  std::string name;  // empty for callers without a token
  std::size_t calls = 0;
  std::size_t subscribing = 0;  // calls of another count, since a listen or a restart makes many at once
  Allowance allowance{};
  std::optional<Leases> leases{};  // in a cluster
  protocol::Account account{};
  std::set<Session*> sessions{};
  Instances instances{};  // of the servers with isolation = "client"
  Tasks tasks{};
};

using ClientPtr = std::shared_ptr<Client>;

}  // namespace gateway
