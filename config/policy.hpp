// The config's rules beyond `allow` and `deny`: for single tools, and for profiles.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/filter.hpp"

namespace re2 {
class RE2;
}

namespace config {

// So many calls in each period, all of which may come at once.
struct Rate {
  std::size_t count = 0;
  std::chrono::nanoseconds period{};
  std::string key;   // where it stands
  std::string text;  // as written

  std::chrono::nanoseconds interval() const { return period / count; }
};

// Values are JSON text.
struct ArgumentRule {
  std::string key;                // where it stands
  std::vector<std::string> path;  // from the arguments down to the field
  std::optional<std::filesystem::path> under;
  std::optional<std::vector<std::string>> one_of;
  std::shared_ptr<const re2::RE2> matches;
  std::optional<std::string> min;
  std::optional<std::string> max;
  std::optional<std::string> fixed;
};

struct ToolRule {
  std::string key;
  std::string glob;
  std::optional<std::string> name;
  std::optional<std::string> description;
  std::optional<Rate> rate;
  std::vector<ArgumentRule> arguments;
};

enum class Discovery : std::uint8_t { list, search };

struct Profile {
  // Its own rules for one server's tools, by their own names.
  struct ForServer {
    bool enabled = true;
    Filter tools;
  };

  std::string name;
  Filter names;  // on SERVER__NAME
  Filter uris;   // the same rules, in the form that judges SERVER__URI
  std::map<std::string, ForServer> servers;
  bool read_only = false;
  std::optional<Rate> rate;
  std::optional<std::size_t> in_flight;
  Discovery discovery = Discovery::list;
};

// gateway.lock: each tool's definition in canonical form, by server and tool.
using Pins = std::map<std::string, std::map<std::string, std::string>>;

}  // namespace config
