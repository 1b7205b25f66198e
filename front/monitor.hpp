// Serves /metrics, /healthz and /readyz.
#pragma once

#include <functional>
#include <optional>

#include "metrics/metrics.hpp"
#include "rpc/http_server.hpp"

namespace front {

// Answers /healthz and /readyz. Returns false for any other request.
bool answer_probe(rpc::HttpConnection& connection, bool is_ready);

// A port that is taken stops nothing: it is tried again until it is free.
class Monitor {
 public:
  Monitor(rpc::Loop& loop, metrics::Metrics& metrics, rpc::Address address, std::function<bool()> is_ready);

 private:
  class Handler;

  void listen();

  rpc::Loop& loop_;
  metrics::Metrics& metrics_;
  rpc::Address address_;
  std::function<bool()> is_ready_;
  os::Fd slot_lock_;
  bool has_complained_ = false;
  rpc::Timer retry_;
  std::optional<rpc::HttpServer> server_;
};

}  // namespace front
