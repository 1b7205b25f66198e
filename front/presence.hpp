// This gateway among the user's others: it holds a slot, and tells them its status and metrics.
//
// A question is a topic, and perhaps a metrics address. With an address, only gateways that share it answer.
#pragma once

#include "gateway/gateway.hpp"
#include "rpc/local_server.hpp"
#include "store/slots.hpp"

namespace front {

class Presence {
 public:
  using OnTexts = std::function<void(const std::vector<std::string>&)>;

  // `front` says how clients reach the gateway: "stdio", or a URL.
  Presence(gateway::Gateway& gateway, std::string front);

  // The answers of this gateway and of those that share its metrics address. `topic` is "metrics",
  // "status" or "tools".
  void gather(const std::string& topic, OnTexts on_texts);

 private:
  void answer(const std::string& question, const rpc::LocalServer::Answer& reply);
  std::string status(const std::string& servers) const;
  std::string tools();

  gateway::Gateway& gateway_;
  std::string front_;
  rpc::TimePoint started_ = rpc::Clock::now();
  store::Slot slot_;
  std::optional<rpc::LocalServer> server_;
  std::map<std::string, std::vector<OnTexts>> gatherers_;
  rpc::Guard guard_;
};

}  // namespace front
