#include "echo/server.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>

#include "common/contract.hpp"

namespace bench {
namespace {

constexpr std::string_view capabilities = R"("capabilities":{"tools":{},"resources":{}})";

std::string tool_list(std::size_t count) {
  constexpr std::array real{"echo", "numbers", "progress"};
  std::vector<std::string> tools(count);
  for (std::size_t i = 0; i < count; ++i) {
    tools[i] = fmt::format(R"({{"name":"{}","description":"{}","inputSchema":{{"type":"object",)"
                           R"("properties":{{"text":{{"type":"string"}}}}}}}})",
                           i < real.size() ? real[i] : fmt::format("filler_{}", i), plain_text(200));
  }
  return fmt::format(R"("tools":[{}])", fmt::join(tools, ","));
}

}  // namespace

Server::Server(bool stateless, std::size_t tools) : stateless_{stateless}, tools_{tool_list(tools)} {}

Answer Server::answer(std::string_view message) {
  text_.reserve(message.size() + simdjson::SIMDJSON_PADDING);
  text_ = message;
  document_ = parser_.iterate(text_.data(), text_.size(), text_.capacity());
  id_ = token("/id");
  const auto method = token("/method");
  if (id_.empty() || method.empty()) return {};

  if (method == R"("tools/call")") return call_tool();
  if (method == R"("tools/list")") return cacheable(tools_);
  if (method == R"("resources/templates/list")") return cacheable(R"("resourceTemplates":[])");
  if (method == R"("resources/list")") {
    return cacheable(fmt::format(R"("resources":[{{"uri":"{}","name":"large"}}])", resource_uri));
  }
  if (method == R"("resources/read")") {
    static const auto contents =
        fmt::format(R"("contents":[{{"uri":"{}","text":"{}"}}])", resource_uri, resource_text());
    return cacheable(contents);
  }
  if (!stateless_ && method == R"("ping")") return result("");
  if (!stateless_ && method == R"("initialize")") {
    return result(fmt::format(R"("protocolVersion":"{}",{},"serverInfo":{{"name":"echo","version":"1"}})",
                              handshake_revision, capabilities));
  }
  if (stateless_ && method == R"("server/discover")") {
    return cacheable(fmt::format(R"("supportedVersions":["{}"],{})", stateless_revision, capabilities));
  }
  if (stateless_ && method == R"("subscriptions/listen")") {
    return {
        {fmt::format(R"({{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":)"
                     R"({{"notifications":{{}},"_meta":{{"io.modelcontextprotocol/subscriptionId":{}}}}}}})",
                     id_)},
        Answer::Kind::subscription};
  }
  return error(-32601, "Method not found");
}

// A string or a number as it was written, quotes and escapes included; empty if it is absent.
std::string_view Server::token(std::string_view pointer) {
  simdjson::ondemand::value value;
  if (document_.at_pointer(pointer).get(value) != simdjson::SUCCESS) return {};
  const auto raw = value.raw_json_token();
  return raw.substr(0, raw.find_last_not_of(" \t\r\n") + 1);
}

Answer Server::call_tool() {
  const auto name = token("/params/name");
  if (name == R"("echo")") {
    const auto text = token("/params/arguments/text");
    if (text.empty()) return error(-32602, "No text to echo");
    return result(fmt::format(R"("content":[{{"type":"text","text":{}}}])", text));
  }
  if (name == R"("numbers")") {
    static const auto numbers = fmt::format(R"("content":[],"structuredContent":{{"n":{}}})", number_array());
    return result(numbers);
  }
  if (name == R"("progress")") {
    const auto progress_token = token("/params/_meta/progressToken");
    Answer answer;
    for (std::size_t step = 1; !progress_token.empty() && step <= progress_notices; ++step) {
      answer.messages.push_back(fmt::format(R"({{"jsonrpc":"2.0","method":"notifications/progress",)"
                                            R"("params":{{"progressToken":{},"progress":{},"total":{}}}}})",
                                            progress_token, step, progress_notices));
    }
    answer.messages.push_back(result(R"("content":[])").messages.front());
    return answer;
  }
  return error(-32602, "Unknown tool");
}

Answer Server::result(std::string_view members) const {
  Answer answer;
  answer.messages.push_back(fmt::format(R"({{"jsonrpc":"2.0","id":{},"result":{{{}{}}}}})", id_,
                                        stateless_ ? R"("resultType":"complete",)" : "", members));
  return answer;
}

Answer Server::cacheable(std::string_view members) const {
  if (!stateless_) return result(members);
  return result(fmt::format(R"({},"ttlMs":3600000,"cacheScope":"public")", members));
}

Answer Server::error(int code, std::string_view message) const {
  return {{fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{{"code":{},"message":"{}"}}}})", id_, code,
                       message)},
          Answer::Kind::error};
}

}  // namespace bench
