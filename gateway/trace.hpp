// The two spans of one call, by OpenTelemetry's conventions for MCP: the gateway as the client's server,
// and as the server's client. Neither holds arguments or results.
#pragma once

#include "metrics/tracer.hpp"
#include "upstream/server.hpp"

namespace gateway {

class Call;

class Trace {
 public:
  // The context comes from the request's _meta, or else from its HTTP header.
  Trace(metrics::Tracer& tracer, const Call& call);

  const std::string& id() const { return server_.context.trace_id; }

  // Begins the client span, and puts its context in the request.
  void on_forward(metrics::Tracer& tracer, Call& call, const upstream::Server& server,
                  std::string_view own_name);
  // `reply` is null if the call was cancelled.
  void end(metrics::Tracer& tracer, const Call& call, metrics::Outcome outcome,
           const protocol::Message* reply);

 private:
  metrics::Span server_;
  std::optional<metrics::Span> client_;
  std::string state_;
};

}  // namespace gateway
