// The messages that the gateway writes itself. Ids, params, results and data are JSON text.
#pragma once

#include <string>
#include <string_view>

#include "protocol/message.hpp"

namespace protocol {

enum class ErrorCode : int {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  internal_error = -32603,
  resource_not_found = -32002,  // handshake era only
  header_mismatch = -32020,
  missing_capability = -32021,
  unsupported_version = -32022,
  url_elicitation_required = -32042,  // 2025-11-25 only
};

struct Error {
  ErrorCode code;
  std::string message;
  std::string data{};
};

// The id of a message whose real one is spliced in on its way out.
inline constexpr std::string_view any_id = "0";

// The gateway's name and version, as `serverInfo` and `clientInfo`.
inline constexpr std::string_view own_info =
    R"({"name":"mcp-gateway","version":")" MCP_GATEWAY_VERSION R"("})";

std::string request(std::string_view id, Method method, std::string_view params = "{}");
std::string notification(Method method, std::string_view params = {});
std::string result(std::string_view id, std::string_view result = "{}");
// With an empty id, the answer to a message that could not be read.
std::string error(std::string_view id, const Error& error);

std::string text_block(std::string_view text);
// A tool result that tells the model what went wrong.
std::string tool_error(std::string_view text);

Error error_for(Flaw flaw);
Error method_not_found(const Message& request);
bool has_code(const Message& reply, ErrorCode code);
// "its message (its code)", for an error that a peer sent.
std::string describe_error(const Message& reply);

// Adds one more to a comma-separated list of members or elements.
void add_item(std::string& items, std::string_view item);

// Text from a peer, short enough to quote in an error or a log line.
std::string excerpt(std::string_view text);

}  // namespace protocol
