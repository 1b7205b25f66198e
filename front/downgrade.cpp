#include "front/downgrade.hpp"

#include <fmt/format.h>

#include "protocol/compose.hpp"

namespace front {
namespace {

using protocol::Field;
using protocol::Json;
using protocol::Revision;
using protocol::Splice;

void reroot_references(Json schema, Splice& text) {
  if (schema.text().find("$ref") == std::string_view::npos) return;
  for (const auto element : schema.elements()) reroot_references(element, text);
  for (const auto& [key, value] : schema.members()) {
    const auto target = key.is("$ref") ? value.string() : "";
    if (target == "#" || target.starts_with("#/")) {
      text.replace(value, text.keep(protocol::quote("#/properties/result" + target.substr(1))));
    } else if (!key.is("const") && !key.is("enum") && !key.is("default") && !key.is("examples")) {
      reroot_references(value, text);
    }
  }
}

void downgrade_block(Json block, Revision client, Splice& text) {
  const auto members = block.members();
  const auto part = [&](std::string_view key) { return find(members, key).value; };
  std::string words;
  if (part("type").is("audio") && client < Revision::v2025_03_26) {
    words = fmt::format("[Audio ({}) that this client cannot take.]", part("mimeType").string());
  } else if (part("type").is("resource_link") && client < Revision::v2025_06_18) {
    words = fmt::format("Resource \"{}\": {}", part("name").string(), text.current(part("uri")).string());
    if (part("description")) words += "\n" + part("description").string();
  }
  if (!words.empty()) text.replace(block, text.keep(protocol::text_block(words)));
}

// Most content has neither, and is then not walked again.
bool may_need_downgrade(Json content) {
  return content.text().find("\"audio\"") != std::string_view::npos ||
         content.text().find("\"resource_link\"") != std::string_view::npos;
}

void downgrade_messages(Json messages, Revision client, Splice& text) {
  if (!may_need_downgrade(messages)) return;
  for (const auto message : messages.elements()) downgrade_block(message["content"], client, text);
}

}  // namespace

bool adapt_tool_for_handshake(const upstream::Entry& tool, Splice& definition) {
  if (tool.has_object_output) return true;
  const auto schema = Json{tool.json}["outputSchema"];
  const auto dialect = schema.member("$schema");
  definition.wrap(
      schema,
      definition.keep(fmt::format(R"({{{}{}"type":"object","required":["result"],"properties":{{"result":)",
                                  dialect ? dialect.text() : "", dialect ? "," : "")),
      "}}");
  definition.remove(dialect);
  if (!schema["$id"]) reroot_references(schema, definition);  // with an $id it stays a root of its own
  return true;
}

void downgrade_result(const protocol::Message& reply, const upstream::Entry* tool, Revision client,
                      Splice& text) {
  const auto structured = reply[Field::structured_content];
  if (tool != nullptr && (!structured.is_object() || !tool->has_object_output)) {
    // Older servers write null for "none", which no schema asked for.
    if (reply.has(Field::result_type) || !tool->has_object_output)
      text.wrap(structured, R"({"result":)", "}");
  }
  if (client >= Revision::v2025_06_18) return;

  const auto content = reply[Field::content];
  if (structured && content.text().find('{') == std::string_view::npos) {
    const auto block = text.keep(protocol::text_block(structured.text()));
    if (content.is_array()) text.insert(content, block);
    if (!content) text.insert(reply[Field::result], text.keep(fmt::format(R"("content":[{}])", block)));
  }
  if (may_need_downgrade(content)) {
    for (const auto block : content.elements()) downgrade_block(block, client, text);
  }
  downgrade_messages(reply[Field::messages], client, text);
}

bool downgrade_question(protocol::Method method, Json params, Revision client, Splice& text) {
  if (client >= Revision::v2025_11_25) return true;
  if (method == protocol::Method::sample) {
    const auto messages = params["messages"];
    for (const auto message : messages.elements()) {
      const auto content = message["content"];
      if (content.is_array() && content.elements().size() != 1) return false;
      if (content.is_array()) text.replace(content, content.elements().front().text());
    }
    downgrade_messages(messages, client, text);
    return !params["tools"];
  }
  const auto fields = params["requestedSchema"]["properties"].members();
  return !params["mode"].is("url") && std::ranges::none_of(fields, [](const protocol::Member& field) {
    return field.value["type"].is("array");
  });
}

}  // namespace front
