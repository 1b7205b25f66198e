// A complete MCP server on stdio, with one tool: add.
#include <fmt/format.h>

#include "os/self.hpp"
#include "protocol/compose.hpp"
#include "protocol/revision.hpp"
#include "rpc/lines.hpp"

namespace {

using namespace protocol;

constexpr std::string_view tools =
    R"({"tools":[{"name":"add","description":"Add two numbers.","inputSchema":{"type":"object",)"
    R"("properties":{"a":{"type":"number"},"b":{"type":"number"}},"required":["a","b"]}}]})";

std::string greet(Json params) {
  const auto revision =
      handshake_revision_named(params["protocolVersion"].string()).value_or(last_handshake_revision);
  return fmt::format(
      R"({{"protocolVersion":"{}","capabilities":{{"tools":{{}}}},"serverInfo":{{"name":"add","version":"1"}}}})",
      name_of(revision));
}

std::string add(Json arguments) {
  const auto a = arguments["a"].number();
  const auto b = arguments["b"].number();
  if (!a || !b) return tool_error("a and b must be numbers.");
  return fmt::format(R"({{"content":[{}]}})", text_block(fmt::format("{}", *a + *b)));
}

std::string answer(const Message& request) {
  const auto id = request[Field::id].text();
  switch (request.method()) {
    case Method::initialize: return result(id, greet(request[Field::params]));
    case Method::ping: return result(id);
    case Method::tools_list: return result(id, tools);
    case Method::tools_call:
      if (request[Field::name].is("add")) return result(id, add(request[Field::arguments]));
      return error(id, {ErrorCode::invalid_params, "Unknown tool."});
    default: return error(id, method_not_found(request));
  }
}

struct Server final : rpc::Lines::Listener {
  void on_message(const Message& message) override {
    if (message.kind() == Kind::request) lines.send(answer(message));
  }
  void on_unreadable(const Remnant& remnant) override {
    lines.send(error(remnant.id(), error_for(remnant.flaw)));
  }
  void on_input_end() override {}  // the loop ends once all is written

  rpc::Loop loop;
  Budget budget;
  os::StandardStreams streams;
  rpc::Lines lines{loop, streams.input(), streams.output(), budget, *this};
};

}  // namespace

int main() { Server{}.loop.run(); }  // NOLINT(bugprone-exception-escape): it may as well abort
