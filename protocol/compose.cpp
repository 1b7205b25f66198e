#include "protocol/compose.hpp"

#include <fmt/format.h>

namespace protocol {

std::string request(std::string_view id, Method method, std::string_view params) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"method":"{}","params":{}}})", id, name_of(method), params);
}

std::string notification(Method method, std::string_view params) {
  return fmt::format(R"({{"jsonrpc":"2.0","method":"{}"{}{}}})", name_of(method),
                     params.empty() ? "" : R"(,"params":)", params);
}

std::string result(std::string_view id, std::string_view result) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"result":{}}})", id, result);
}

std::string error(std::string_view id, const Error& error) {
  // JSON-RPC would have "id":null, which MCP's schemas and SDKs refuse.
  return fmt::format(R"({{"jsonrpc":"2.0",{}"error":{{"code":{},"message":{}{}{}}}}})",
                     id.empty() ? "" : fmt::format(R"("id":{},)", id), static_cast<int>(error.code),
                     quote(error.message), error.data.empty() ? "" : R"(,"data":)", error.data);
}

std::string text_block(std::string_view text) {
  return fmt::format(R"({{"type":"text","text":{}}})", quote(text));
}

std::string tool_error(std::string_view text) {
  return fmt::format(R"({{"content":[{}],"isError":true}})", text_block(text));
}

Error error_for(Flaw flaw) {
  const bool unreadable = flaw == Flaw::not_json || flaw == Flaw::not_utf8;
  return {unreadable ? ErrorCode::parse_error : ErrorCode::invalid_request,
          fmt::format("The message {}.", describe(flaw))};
}

Error method_not_found(const Message& request) {
  return {ErrorCode::method_not_found, "Method not found: " + excerpt(request[Field::method].string())};
}

bool has_code(const Message& reply, ErrorCode code) {
  return reply.kind() == Kind::error && reply[Field::error_code].integer() == static_cast<int>(code);
}

std::string describe_error(const Message& reply) {
  return fmt::format("{} ({})", excerpt(reply[Field::error_message].string()),
                     reply[Field::error_code].integer().value_or(0));
}

void add_item(std::string& items, std::string_view item) {
  if (!items.empty()) items += ',';
  items += item;
}

std::string excerpt(std::string_view text) {
  std::size_t most = 300;
  if (text.size() <= most) return std::string{text};
  while (most > 0 && (static_cast<unsigned char>(text[most]) & 0xC0U) == 0x80)
    --most;  // not inside a character
  return std::string{text.substr(0, most)} + "...";
}

}  // namespace protocol
