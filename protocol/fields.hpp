// The parts of a message that the gateway reads or edits. All else is payload.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace protocol {

// In the order of `field_paths`, where the children of a field stand together.
enum class Field : std::uint8_t {
  root,

  jsonrpc,
  id,
  method,
  params,
  result,
  error,

  name,
  arguments,
  meta,
  uri,
  ref,
  cursor,
  task,
  task_id,
  request_id,
  progress_of,
  progress,
  level,
  request_state,
  input_responses,

  progress_token,
  protocol_version,
  client_capabilities,
  client_info,
  log_level,
  subscription_id,
  related_task,
  traceparent,

  ref_type,
  ref_name,
  ref_uri,

  content,
  contents,
  messages,
  is_error,
  structured_content,
  result_type,
  result_meta,
  ttl,
  cache_scope,
  next_request_state,
  input_requests,
  result_task,
  result_task_id,

  server_info,
  result_related_task,

  error_code,
  error_message,
  error_data,

  none,
};

struct FieldPath {
  Field field;
  Field parent;
  std::string_view key;
};

inline constexpr std::array field_paths{
    FieldPath{Field::root, Field::none, ""},

    FieldPath{Field::jsonrpc, Field::root, "jsonrpc"},
    FieldPath{Field::id, Field::root, "id"},
    FieldPath{Field::method, Field::root, "method"},
    FieldPath{Field::params, Field::root, "params"},
    FieldPath{Field::result, Field::root, "result"},
    FieldPath{Field::error, Field::root, "error"},

    FieldPath{Field::name, Field::params, "name"},
    FieldPath{Field::arguments, Field::params, "arguments"},
    FieldPath{Field::meta, Field::params, "_meta"},
    FieldPath{Field::uri, Field::params, "uri"},
    FieldPath{Field::ref, Field::params, "ref"},
    FieldPath{Field::cursor, Field::params, "cursor"},
    FieldPath{Field::task, Field::params, "task"},
    FieldPath{Field::task_id, Field::params, "taskId"},
    FieldPath{Field::request_id, Field::params, "requestId"},
    FieldPath{Field::progress_of, Field::params, "progressToken"},
    FieldPath{Field::progress, Field::params, "progress"},
    FieldPath{Field::level, Field::params, "level"},
    FieldPath{Field::request_state, Field::params, "requestState"},
    FieldPath{Field::input_responses, Field::params, "inputResponses"},

    FieldPath{Field::progress_token, Field::meta, "progressToken"},
    FieldPath{Field::protocol_version, Field::meta, "io.modelcontextprotocol/protocolVersion"},
    FieldPath{Field::client_capabilities, Field::meta, "io.modelcontextprotocol/clientCapabilities"},
    FieldPath{Field::client_info, Field::meta, "io.modelcontextprotocol/clientInfo"},
    FieldPath{Field::log_level, Field::meta, "io.modelcontextprotocol/logLevel"},
    FieldPath{Field::subscription_id, Field::meta, "io.modelcontextprotocol/subscriptionId"},
    FieldPath{Field::related_task, Field::meta, "io.modelcontextprotocol/related-task"},
    FieldPath{Field::traceparent, Field::meta, "traceparent"},

    FieldPath{Field::ref_type, Field::ref, "type"},
    FieldPath{Field::ref_name, Field::ref, "name"},
    FieldPath{Field::ref_uri, Field::ref, "uri"},

    FieldPath{Field::content, Field::result, "content"},
    FieldPath{Field::contents, Field::result, "contents"},
    FieldPath{Field::messages, Field::result, "messages"},
    FieldPath{Field::is_error, Field::result, "isError"},
    FieldPath{Field::structured_content, Field::result, "structuredContent"},
    FieldPath{Field::result_type, Field::result, "resultType"},
    FieldPath{Field::result_meta, Field::result, "_meta"},
    FieldPath{Field::ttl, Field::result, "ttlMs"},
    FieldPath{Field::cache_scope, Field::result, "cacheScope"},
    FieldPath{Field::next_request_state, Field::result, "requestState"},
    FieldPath{Field::input_requests, Field::result, "inputRequests"},
    FieldPath{Field::result_task, Field::result, "task"},
    FieldPath{Field::result_task_id, Field::result, "taskId"},

    FieldPath{Field::server_info, Field::result_meta, "io.modelcontextprotocol/serverInfo"},
    FieldPath{Field::result_related_task, Field::result_meta, "io.modelcontextprotocol/related-task"},

    FieldPath{Field::error_code, Field::error, "code"},
    FieldPath{Field::error_message, Field::error, "message"},
    FieldPath{Field::error_data, Field::error, "data"},
};

constexpr std::size_t index_of(Field field) { return static_cast<std::size_t>(field); }
constexpr const FieldPath& path_of(Field field) { return field_paths[index_of(field)]; }

static_assert([] {
  for (std::size_t row = 0; row < field_paths.size(); ++row) {
    if (index_of(field_paths[row].field) != row) return false;
  }
  return field_paths.size() == index_of(Field::none);
}());

}  // namespace protocol
