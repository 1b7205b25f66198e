#include "gateway/trace.hpp"

#include <fmt/format.h>

#include "gateway/call.hpp"

namespace gateway {
namespace {

using metrics::Outcome;
using metrics::Span;
using protocol::Field;
using protocol::Method;

std::optional<metrics::TraceContext> parent_of(const Call& call) {
  const auto own = metrics::TraceContext::parse(call.message()[Field::traceparent].string());
  return own ? own : metrics::TraceContext::parse(call.reply().header("traceparent"));
}

// Only a name from the catalogue is a target: span names must be few.
void describe(Span& span, Method method, std::string_view target) {
  span.name = name_of(method);
  span.attributes.reserve(8);
  span.attributes.emplace_back("mcp.method.name", name_of(method));
  if (method == Method::tools_call) span.attributes.emplace_back("gen_ai.operation.name", "execute_tool");
  if (target.empty() || (method != Method::tools_call && method != Method::prompts_get)) return;
  span.name.append(" ").append(target);
  span.attributes.emplace_back(method == Method::tools_call ? "gen_ai.tool.name" : "gen_ai.prompt.name",
                               target);
}

}  // namespace

Trace::Trace(metrics::Tracer& tracer, const Call& call)
    : server_{tracer.begin(parent_of(call), Span::Kind::server)} {
  // It is read now, while the request still has its connection.
  if (const auto state = call.reply().header("tracestate");
      !state.empty() && !server_.parent_id.empty() && !call.message().has(Field::traceparent)) {
    state_ = state;
  }
}

void Trace::on_forward(metrics::Tracer& tracer, Call& call, const upstream::Server& server,
                       std::string_view own_name) {
  auto& span = client_.emplace(tracer.begin(server_.context, Span::Kind::client));
  const auto& request = call.message();
  const auto context = '"' + span.context.traceparent() + '"';
  std::string added = request.has(Field::traceparent) ? "" : R"("traceparent":)" + context;
  if (!state_.empty() && !request[Field::meta]["tracestate"])
    protocol::add_item(added, R"("tracestate":)" + protocol::quote(state_));
  protocol::Splice text{request};
  text.replace(request[Field::traceparent], context);
  text.extend(request, Field::meta, added);
  call.rewrite(text);
  if (!span.context.is_sampled) return;

  describe(span, call.message().method(), own_name);
  const auto& endpoint = server.settings.endpoint;
  span.attributes.emplace_back("mcp_gateway.server", server.name);
  span.attributes.emplace_back("network.transport", endpoint ? "tcp" : "pipe");
  if (endpoint) span.attributes.emplace_back("server.address", endpoint->url.address.host);
  if (endpoint) span.server_port = endpoint->url.address.port;
}

void Trace::end(metrics::Tracer& tracer, const Call& call, Outcome outcome, const protocol::Message* reply) {
  if (!server_.context.is_sampled) return;
  const auto& request = call.as_sent();
  describe(server_, request.method(), call.route() != nullptr ? std::string_view{call.route()->name} : "");
  const auto id = request[Field::id];
  server_.attributes.emplace_back("jsonrpc.request.id",
                                  protocol::excerpt(id.is_string() ? id.string() : std::string{id.text()}));
  if (client_) client_->attributes.emplace_back("jsonrpc.request.id", std::to_string(call.flight.id));

  std::string code;
  if (reply != nullptr) {
    if (const auto number = (*reply)[Field::error_code].integer()) code = std::to_string(*number);
  }
  const auto now = rpc::Clock::now();
  for (auto* span : {client_ ? &*client_ : nullptr, &server_}) {
    if (span == nullptr) continue;
    span->end = now;
    span->has_failed = outcome != Outcome::ok;
    if (!code.empty()) span->attributes.emplace_back("rpc.response.status_code", code);
    if (span->has_failed)
      span->attributes.emplace_back("error.type", code.empty() ? std::string{name_of(outcome)} : code);
    tracer.add(std::move(*span));
  }
}

}  // namespace gateway
