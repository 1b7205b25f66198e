// Serves the metrics address: /metrics, the probes, and the status page.
#pragma once

#include <functional>
#include <optional>

#include "front/presence.hpp"
#include "rpc/file_watch.hpp"
#include "rpc/http_server.hpp"

namespace front {

// Answers /healthz and /readyz. Returns false for any other request.
bool answer_probe(rpc::HttpConnection& connection, bool is_ready);

// A port that is taken stops nothing. If another gateway has it, that one relays this one's metrics, and
// this one takes over when it exits.
class Monitor {
 public:
  Monitor(gateway::Gateway& gateway, Presence& presence, rpc::Address address,
          std::function<bool()> is_ready);

  const rpc::Address& address() const { return address_; }

 private:
  class Handler;

  void listen();
  os::Path holder_file() const;

  gateway::Gateway& gateway_;
  Presence& presence_;
  rpc::Address address_;
  std::function<bool()> is_ready_;
  os::Fd holder_;  // its closing, however the gateway ends, is what the others watch for
  std::unique_ptr<rpc::FileWatch> holder_watch_;
  rpc::Timer retry_;
  std::optional<rpc::HttpServer> server_;
};

}  // namespace front
