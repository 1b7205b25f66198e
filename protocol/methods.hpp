// Every method of every revision. Dispatch, headers and metric labels all read this table.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "protocol/fields.hpp"

namespace protocol {

// In the order of `methods`, the most frequent first.
enum class Method : std::uint8_t {
  tools_call,
  progress,
  tools_list,
  resources_read,
  resources_list,
  templates_list,
  prompts_get,
  prompts_list,
  complete,
  tasks_get,
  tasks_cancel,

  initialize,
  ping,
  set_level,
  subscribe,
  unsubscribe,
  tasks_list,
  tasks_result,

  discover,
  listen,
  tasks_update,

  sample,
  elicit,
  roots_list,

  initialized,
  cancelled,
  log,
  tools_changed,
  prompts_changed,
  resources_changed,
  resource_updated,
  roots_changed,
  elicitation_complete,
  listen_acknowledged,
  task_status,
  task_changed,

  unknown,
};

// Which clients may send a method as a request.
enum class SentBy : std::uint8_t { any_client, handshake_client, stateless_client, no_client };

struct MethodInfo {
  Method method;
  std::string_view name;
  SentBy sent_by = SentBy::no_client;
  Field subject = Field::none;  // what the request is about, which the Mcp-Name header repeats
  bool cacheable = false;       // its result carries cache hints in the stateless era
};

inline constexpr std::array methods{
    MethodInfo{Method::tools_call, "tools/call", SentBy::any_client, Field::name},
    MethodInfo{Method::progress, "notifications/progress"},
    MethodInfo{Method::tools_list, "tools/list", SentBy::any_client, Field::none, true},
    MethodInfo{Method::resources_read, "resources/read", SentBy::any_client, Field::uri, true},
    MethodInfo{Method::resources_list, "resources/list", SentBy::any_client, Field::none, true},
    MethodInfo{Method::templates_list, "resources/templates/list", SentBy::any_client, Field::none, true},
    MethodInfo{Method::prompts_get, "prompts/get", SentBy::any_client, Field::name},
    MethodInfo{Method::prompts_list, "prompts/list", SentBy::any_client, Field::none, true},
    MethodInfo{Method::complete, "completion/complete", SentBy::any_client},
    MethodInfo{Method::tasks_get, "tasks/get", SentBy::any_client, Field::task_id},
    MethodInfo{Method::tasks_cancel, "tasks/cancel", SentBy::any_client, Field::task_id},

    MethodInfo{Method::initialize, "initialize", SentBy::handshake_client},
    MethodInfo{Method::ping, "ping", SentBy::handshake_client},
    MethodInfo{Method::set_level, "logging/setLevel", SentBy::handshake_client},
    MethodInfo{Method::subscribe, "resources/subscribe", SentBy::handshake_client},
    MethodInfo{Method::unsubscribe, "resources/unsubscribe", SentBy::handshake_client},
    MethodInfo{Method::tasks_list, "tasks/list", SentBy::handshake_client},
    MethodInfo{Method::tasks_result, "tasks/result", SentBy::handshake_client},

    MethodInfo{Method::discover, "server/discover", SentBy::stateless_client, Field::none, true},
    MethodInfo{Method::listen, "subscriptions/listen", SentBy::stateless_client},
    MethodInfo{Method::tasks_update, "tasks/update", SentBy::stateless_client, Field::task_id},

    MethodInfo{Method::sample, "sampling/createMessage"},
    MethodInfo{Method::elicit, "elicitation/create"},
    MethodInfo{Method::roots_list, "roots/list"},

    MethodInfo{Method::initialized, "notifications/initialized"},
    MethodInfo{Method::cancelled, "notifications/cancelled"},
    MethodInfo{Method::log, "notifications/message"},
    MethodInfo{Method::tools_changed, "notifications/tools/list_changed"},
    MethodInfo{Method::prompts_changed, "notifications/prompts/list_changed"},
    MethodInfo{Method::resources_changed, "notifications/resources/list_changed"},
    MethodInfo{Method::resource_updated, "notifications/resources/updated"},
    MethodInfo{Method::roots_changed, "notifications/roots/list_changed"},
    MethodInfo{Method::elicitation_complete, "notifications/elicitation/complete"},
    MethodInfo{Method::listen_acknowledged, "notifications/subscriptions/acknowledged"},
    MethodInfo{Method::task_status, "notifications/tasks/status"},
    MethodInfo{Method::task_changed, "notifications/tasks"},

    MethodInfo{Method::unknown, "unknown"},
};

constexpr const MethodInfo& info_of(Method method) { return methods[static_cast<std::size_t>(method)]; }
constexpr std::string_view name_of(Method method) { return info_of(method).name; }

constexpr Method method_named(std::string_view name) {
  for (const auto& row : methods) {
    if (row.name == name) return row.method;
  }
  return Method::unknown;
}

static_assert([] {
  for (const auto& row : methods) {
    if (&info_of(row.method) != &row) return false;
  }
  return true;
}());

}  // namespace protocol
