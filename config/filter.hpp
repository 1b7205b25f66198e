// `allow` and `deny`: which of a server's tools, prompts or resources a client may see and use.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace config {

bool glob_matches(const std::string& glob, const std::string& name);
// Whether the glob matches any name that starts so.
bool may_match_under(const std::string& glob, const std::string& start);

// A URI as a lenient server may read it: decoded, with its scheme in lower case and no doubled slashes.
// Rules for resources and the URIs that they judge are both put in this form.
std::string plain_uri(std::string_view uri);

struct Filter {
  std::string key;  // where it stands, such as "servers.files.prompts"
  std::optional<std::vector<std::string>> allow;
  std::vector<std::string> deny;

  // The rule that hides the name, in words for its author. Nothing if it is visible.
  std::optional<std::string> hides(const std::string& name) const;
  // Likewise for a resource, under any spelling of its URI.
  bool hides_uri(std::string_view uri) const;
  bool is_open() const { return !allow && deny.empty(); }

  // Each pattern that matches none of the names, likewise in words.
  std::vector<std::string> unmatched(const std::vector<std::string>& names) const;
};

}  // namespace config
