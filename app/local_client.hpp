// A client inside this process, for commands that use the servers. It goes through the same front and
// rules as any other.
#pragma once

#include "front/handshake_era.hpp"
#include "gateway/gateway.hpp"

namespace app {

class LocalClient {
 public:
  explicit LocalClient(config::Config config);
  // Stops the servers.
  ~LocalClient();

  // Starts every server, and waits until each has listed its tools or failed.
  void start_all();
  protocol::OwnedMessage request(protocol::Method method, std::string_view params = "{}");
  // Says why each server that has failed did so. Returns whether any has.
  bool complain_of_failures();

  gateway::Session& session() { return session_; }

 private:
  class Collector;

  rpc::Loop loop_;
  gateway::Gateway gateway_;
  gateway::Session session_;
  std::shared_ptr<Collector> collector_;
  front::HandshakeEra era_;
};

}  // namespace app
