// Keeps the calls of a session or a client on the one replica where its child runs.
//
// A child of the handshake era may keep state, which a second child would not have. So Redis notes whose
// child it is. Another replica refuses calls while that child is in use. Then it takes over, and fails one
// call to say that the state is gone.
#pragma once

#include "store/cluster.hpp"
#include "upstream/calls.hpp"

namespace upstream {

class Residence {
 public:
  // `on_moved` runs when another replica has taken over, so that this one's child is out of date.
  Residence(Server& server, const std::string& instance_name, Calls& calls, rpc::Task on_moved);

  // Before each call. Unless it is known to belong here, calls are held until Redis has said.
  void claim();
  // The child is no longer needed, or the gateway is stopping.
  void leave();

 private:
  enum class Place : std::uint8_t { unknown, here, elsewhere };

  void on_claimed(const store::Reply* reply);
  void move_out();

  Server& server_;
  store::Cluster& cluster_;
  std::string key_;
  Calls& calls_;
  rpc::Task on_moved_;
  Place place_ = Place::unknown;
  bool is_holding_ = false;
  rpc::TimePoint claimed_at_;
  rpc::Timer renewal_;
  std::shared_ptr<void> listening_;
  rpc::Guard guard_;
};

}  // namespace upstream
