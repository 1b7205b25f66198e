#include "gateway/discovery.hpp"

#include <fmt/format.h>

#include "gateway/router.hpp"

namespace gateway {
namespace {

using protocol::Field;
using protocol::Json;

void answer_with(Call& call, std::string_view text) {
  call.answer(fmt::format(R"({{"content":[{}]}})", protocol::text_block(text)));
}

void search(Call& call, Json arguments) {
  if (!arguments["query"].is_string()) {
    call.fail_quietly("The argument \"query\" must be a string.");
    return;
  }
  const auto most = std::clamp<std::int64_t>(arguments["limit"].integer().value_or(5), 1, 50);
  std::string found;
  for (const auto* route : call.session().catalogue()->tools.search(arguments["query"].string(), most)) {
    const auto summary = protocol::excerpt(route->description());
    protocol::add_item(found, fmt::format(R"({{"name":"{}","read_only":{},"description":{}}})", route->name,
                                          route->entry->is_read_only, protocol::quote(summary)));
  }
  answer_with(call, found.empty() ? "No tool matches. Try other words." : '[' + found + ']');
}

void describe(Call& call, Json arguments) {
  const auto& tools = call.session().catalogue()->tools;
  const auto name = arguments["name"].string();
  const auto* route = tools.find(name);
  if (route == nullptr || route->hidden_by) {
    call.fail_quietly("Unknown tool: " + protocol::excerpt(name));
  } else {
    answer_with(call, *tools.definition(*route, nullptr));
  }
}

// The real call takes this one's place, and so meets every rule that a direct call would.
void call_through(Call& call, Json arguments, bool only_read_only) {
  const auto& request = call.message();
  const auto name = arguments["name"];
  const auto inner = arguments["arguments"];
  if (!name.is_string() || (inner && !inner.is_object())) {
    call.fail_quietly(R"(The argument "name" must be a string, and "arguments" an object.)");
    return;
  }
  protocol::Splice text{request};
  text.replace(request[Field::name], name.text());
  text.replace(arguments, inner.text_or("{}"));
  call.rewrite(text);
  call.routing.is_indirect = true;
  call.routing.needs_read_only = only_read_only;
  route(call);
}

}  // namespace

std::string_view discovery_tools() {
  static const auto result = [] {
    constexpr std::string_view reads = R"("annotations":{"readOnlyHint":true})";
    constexpr std::string_view calling =
        R"("inputSchema":{"type":"object","required":["name"],"properties":{"name":{"type":"string"},)"
        R"("arguments":{"type":"object","additionalProperties":true,"description":"As describe_tool gives them."}}})";
    return fmt::format(
        R"({{"tools":[{{"name":"search_tools","description":"Find the tools for a task among all that the servers have. )"
        R"(Use a few words for the action and its object.","inputSchema":{{"type":"object","required":["query"],)"
        R"("properties":{{"query":{{"type":"string"}},"limit":{{"type":"integer","default":5,"maximum":50}}}}}},{0}}},)"
        R"({{"name":"describe_tool","description":"Get a tool's full description and its arguments, before calling it.",)"
        R"("inputSchema":{{"type":"object","required":["name"],"properties":{{"name":{{"type":"string"}}}}}},{0}}},)"
        R"({{"name":"call_read_only_tool","description":"Call a tool that search_tools marks read_only.",{1},{0}}},)"
        R"({{"name":"call_tool","description":"Call a tool that may change something.",{1}}}]}})",
        reads, calling);
  }();
  return result;
}

bool serve_discovery(Call& call) {
  if (!call.session().setup().searches || call.routing.is_indirect) return false;
  const auto name = call.message()[Field::name];
  const auto arguments = call.message()[Field::arguments];
  if (name.is("call_tool") || name.is("call_read_only_tool")) {
    call_through(call, arguments, !name.is("call_tool"));
    return true;
  }
  if (!name.is("search_tools") && !name.is("describe_tool")) return false;
  if (!awaits_listings(call, upstream::Instance::Need::any_listing))
    (name.is("search_tools") ? search : describe)(call, arguments);
  return true;
}

}  // namespace gateway
