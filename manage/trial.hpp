// Runs the servers for a command, with a client inside this process that meets the same rules as any other.
#pragma once

#include "gateway/gateway.hpp"

namespace manage {

class Trial {
 public:
  // `capabilities` are what the servers are offered, as JSON.
  Trial(config::Config config, const std::optional<std::string>& profile,
        std::string_view capabilities = "{}");
  // Stops the servers.
  ~Trial();

  // Starts every server, and waits until each has listed its tools or failed. That fills the catalogue
  // cache. On a terminal, a line shows which are still awaited.
  void start_all();
  protocol::OwnedMessage request(protocol::Method method, std::string_view params = "{}");

  // Why a server that was started has not listed its tools, to follow 'Server "files" '. Empty if it has.
  std::string trouble(gateway::Seat seat) const;
  // Says that for each server, with the end of its stderr. Returns whether any had trouble.
  bool complain_of_trouble() const;

  gateway::Session& session() { return session_; }

 private:
  rpc::Loop loop_;
  gateway::Gateway gateway_;
  gateway::Session session_;
  protocol::Caller caller_;
  std::map<gateway::Seat, std::string> given_up_;
};

}  // namespace manage
