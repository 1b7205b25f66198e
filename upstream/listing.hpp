// What a server has said that it offers. Resources are not here: they are asked for each time.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "protocol/json.hpp"
#include "rpc/mirror.hpp"

namespace upstream {

// From the result of `initialize` or `server/discover`.
struct Features {
  Features() = default;
  explicit Features(protocol::Json greeting);

  std::string greeting = "{}";  // the parts of it that are kept, as JSON
  std::string instructions;
  bool tools = false;
  bool prompts = false;
  bool resources = false;
  bool tools_change = false;
  bool prompts_change = false;
  bool resources_change = false;
  bool subscriptions = false;
  bool completions = false;
  bool logging = false;
  bool task_list = false;
};

// A tool or a prompt.
struct Entry {
  std::string name;
  std::string json;  // as the server sent it, unless its schema was mended
  std::size_t fingerprint = 0;
  std::string name_json;
  std::size_t name_at = 0;  // where that stands in `json`
  std::string app_uri;      // the ui:// resource of an MCP App
  bool has_object_output = true;
  bool is_read_only = false;  // by its own word
  std::vector<rpc::MirroredArgument> mirrored;

  // As gateway.lock has it.
  const std::string& canonical() const {
    return canonical_json.empty() ? canonical_json = protocol::canonical(protocol::Json{json})
                                  : canonical_json;
  }
  mutable std::string canonical_json;

  protocol::Json name_in_json() const {
    return protocol::Json{std::string_view{json}.substr(name_at, name_json.size())};
  }
};

class Listing {
 public:
  // Entries that no client could take are mended or left out, with a note in `remarks`. With
  // `needs_headers`, that includes those whose x-mcp-header is invalid.
  Listing(Features features, const std::vector<std::string>& tools, const std::vector<std::string>& prompts,
          bool needs_headers);

  // For the cache. Null if the text is not what text() gives.
  static std::shared_ptr<const Listing> from_text(const std::string& text);
  std::string text() const;
  // For a server that lists nothing before a login: one tool, whose call fails and so says how to log in.
  static std::shared_ptr<const Listing> before_login(const std::string& server);

  const Entry* tool(std::string_view name) const;
  bool operator==(const Listing& other) const;

  Features features;
  std::vector<Entry> tools;
  std::vector<Entry> prompts;
  std::vector<std::string> remarks;
  bool is_stand_in = false;  // it is the gateway's own, and no rule is about it

 private:
  std::map<std::string, std::size_t, std::less<>> tool_places_;
};

using ListingPtr = std::shared_ptr<const Listing>;

}  // namespace upstream
