#include "upstream/listing.hpp"

#include <fmt/format.h>

#include <set>

#include "protocol/compose.hpp"
#include "protocol/splice.hpp"

namespace upstream {
namespace {

using protocol::Json;
using Members = std::vector<protocol::Member>;

constexpr int format_version = 1;

std::optional<Entry> entry_from(const std::string& json, const Members& members) {
  Entry entry;
  entry.json = json;
  entry.fingerprint = std::hash<std::string>{}(json);
  const auto name = find(members, "name").value;
  entry.name = name.string();
  if (entry.name.empty()) return std::nullopt;
  entry.name_json = name.text();
  entry.name_at = name.text().data() - json.data();
  return entry;
}

// Clients refuse the whole list over one input schema that does not say it is an object.
std::optional<std::string> mended(const std::string& tool, const Members& members) {
  const auto schema = find(members, "inputSchema").value;
  const auto type = schema["type"];
  if (type.is("object")) return std::nullopt;
  protocol::Splice text{tool};
  if (!schema) {
    text.insert(Json{tool}, R"("inputSchema":{"type":"object"})");
  } else if (!schema.is_object()) {
    text.replace(schema, R"({"type":"object"})");
  } else if (!type) {
    text.insert(schema, R"("type":"object")");
  } else {
    text.replace(type, R"("object")");  // arguments are an object whatever it says
  }
  return text.str();
}

std::string joined(const std::vector<Entry>& entries) {
  std::string items;
  for (const auto& entry : entries) protocol::add_item(items, entry.json);
  return items;
}

}  // namespace

Features::Features(Json result) {
  const auto parts = result.members();
  const auto capabilities = find(parts, "capabilities").value;
  const auto said = find(parts, "instructions").value;
  const auto version = find(parts, "protocolVersion").value;
  greeting = fmt::format(R"({{"protocolVersion":{},"capabilities":{},"instructions":{}}})",
                         version.text_or("null"), capabilities.text_or("{}"), said.text_or("null"));
  instructions = said.string();

  const auto members = capabilities.members();
  const auto offers = [&](std::string_view key) { return find(members, key).value; };
  tools = offers("tools").is_object();
  prompts = offers("prompts").is_object();
  resources = offers("resources").is_object();
  tools_change = offers("tools")["listChanged"].is_true();
  prompts_change = offers("prompts")["listChanged"].is_true();
  resources_change = offers("resources")["listChanged"].is_true();
  subscriptions = offers("resources")["subscribe"].is_true();
  // 2024-11-05 had completion, but no capability for it.
  completions = offers("completions").is_object() || version.is("2024-11-05");
  logging = offers("logging").is_object();
  task_list = offers("tasks")["list"].is_object();
}

Listing::Listing(Features features, const std::vector<std::string>& tool_texts,
                 const std::vector<std::string>& prompt_texts, bool needs_headers)
    : features{std::move(features)} {
  for (const auto& text : tool_texts) {
    auto members = Json{text}.members();
    auto tool = entry_from(text, members);
    if (!tool) remarks.emplace_back("a tool without a name is left out");
    if (!tool || tool_places_.contains(tool->name)) continue;
    const auto better = mended(text, members);
    if (better) {
      remarks.push_back(
          fmt::format(R"(the inputSchema of tool "{}" lacks "type":"object", which is added)", tool->name));
      members = Json{*better}.members();
      tool = entry_from(*better, members);
    }
    const auto mirrored = rpc::mirrored_arguments(find(members, "inputSchema").value);
    if (!mirrored && needs_headers) {
      remarks.push_back(fmt::format(R"(tool "{}" is left out: its x-mcp-header is invalid)", tool->name));
      continue;
    }
    if (mirrored) tool->mirrored = *mirrored;
    const auto output = find(members, "outputSchema").value;
    tool->has_object_output = !output.is_object() || output["type"].is("object");
    tool->is_read_only = find(members, "annotations").value["readOnlyHint"].is_true();
    tool->app_uri = find(members, "_meta").value["ui"]["resourceUri"].string();
    tool_places_.emplace(tool->name, tools.size());
    tools.push_back(std::move(*tool));
  }

  std::set<std::string> prompt_names;
  for (const auto& text : prompt_texts) {
    auto prompt = entry_from(text, Json{text}.members());
    if (!prompt) remarks.emplace_back("a prompt without a name is left out");
    if (prompt && prompt_names.insert(prompt->name).second) prompts.push_back(std::move(*prompt));
  }
}

// It is stored as a reply, so that the one scanner checks it.
std::string Listing::text() const {
  return protocol::result(protocol::any_id,
                          fmt::format(R"({{"version":{},"greeting":{},"tools":[{}],"prompts":[{}]}})",
                                      format_version, features.greeting, joined(tools), joined(prompts)));
}

ListingPtr Listing::from_text(const std::string& text) {
  const protocol::OwnedMessage stored{text};
  const auto members = stored[protocol::Field::result].members();
  if (stored.flaw() != protocol::Flaw::none || find(members, "version").value.integer() != format_version)
    return nullptr;
  const auto texts_of = [&](std::string_view key) {
    std::vector<std::string> texts;
    for (const auto element : find(members, key).value.elements()) texts.emplace_back(element.text());
    return texts;
  };
  return std::make_shared<const Listing>(Features{find(members, "greeting").value}, texts_of("tools"),
                                         texts_of("prompts"), false);
}

ListingPtr Listing::before_login(const std::string& server) {
  const auto tool = fmt::format(
      R"({{"name":"login","description":"The tools of {} appear after a login. Call this to learn how to log in.",)"
      R"("inputSchema":{{"type":"object"}},"annotations":{{"readOnlyHint":true}}}})",
      server);
  auto listing = std::make_shared<Listing>(Features{}, std::vector{tool}, std::vector<std::string>{}, false);
  listing->is_stand_in = true;
  return listing;
}

const Entry* Listing::tool(std::string_view name) const {
  const auto found = tool_places_.find(name);
  return found != tool_places_.end() ? &tools[found->second] : nullptr;
}

bool Listing::operator==(const Listing& other) const {
  return features.greeting == other.features.greeting &&
         std::ranges::equal(tools, other.tools, {}, &Entry::json, &Entry::json) &&
         std::ranges::equal(prompts, other.prompts, {}, &Entry::json, &Entry::json);
}

}  // namespace upstream
