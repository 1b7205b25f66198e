// One client's rate limits across replicas. The count is in Redis, and each replica leases calls from it in
// batches, asking for the next before the last is spent.
//
// A replica holds at most a twentieth of a limit, so that is by how much each can put the total out.
#pragma once

#include <unordered_map>

#include "gateway/allowance.hpp"
#include "store/cluster.hpp"

namespace gateway {

class Leases {
 public:
  using Limits = std::span<const Allowance::Limit>;

  Leases(store::Cluster& cluster, std::string client) : cluster_{cluster}, client_{std::move(client)} {}

  // If Redis must answer before a call can be judged, gives the tasks to be run then. Otherwise null.
  std::vector<rpc::Task>* ask_if_short(Limits limits, rpc::TimePoint now);
  // Follows that. Takes one call from every limit, or from none and tells how long to wait.
  std::optional<Allowance::Wait> take(Limits limits, rpc::TimePoint now);

 private:
  struct Lease {
    bool is_spent(rpc::TimePoint now) const { return calls == 0 && now < spent_until; }

    std::size_t calls = 0;
    rpc::TimePoint spent_until{};  // Redis has nothing to give before this
    bool is_asking = false;
    std::vector<rpc::Task> waiting{};
  };

  void ask(const Allowance::Limit& limit, Lease& lease, std::size_t wanted);

  store::Cluster& cluster_;
  std::string client_;
  std::unordered_map<std::string, Lease> leases_;  // by bucket
  rpc::Guard guard_;
};

}  // namespace gateway
