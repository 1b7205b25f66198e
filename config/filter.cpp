#include "config/filter.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>

#include "rpc/url.hpp"

namespace config {

bool glob_matches(const std::string& glob, const std::string& name) {
  return ::fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

bool may_match_under(const std::string& glob, const std::string& start) {
  for (std::size_t length = 1; length <= glob.size(); ++length) {
    if (glob_matches(glob.substr(0, length), start)) return true;
  }
  return false;
}

std::optional<std::string> Filter::hides(const std::string& name) const {
  if (is_open()) return std::nullopt;
  // fnmatch would judge only what comes before it.
  if (name.find('\0') != std::string::npos) return "its name holds a NUL";
  const auto matches = [&](const std::string& glob) { return glob_matches(glob, name); };
  if (const auto rule = std::ranges::find_if(deny, matches); rule != deny.end()) {
    return fmt::format("{}.deny has \"{}\"", key, *rule);
  }
  if (allow && std::ranges::none_of(*allow, matches)) return fmt::format("not in {}.allow", key);
  return std::nullopt;
}

std::string plain_uri(std::string_view uri) {
  auto plain = rpc::percent_decoded(uri);
  std::erase_if(plain,
                [](char byte) { return byte == '\t' || byte == '\n' || byte == '\r'; });  // as browsers do
  boost::trim(plain);
  if (const auto colon = plain.find(':'); colon != std::string::npos) {
    // A profile's rules have SERVER__ before the scheme, which cannot hold an underscore itself.
    const auto start = plain.rfind('_', colon) + 1;
    plain.replace(start, colon - start, boost::to_lower_copy(plain.substr(start, colon - start)));
  }
  const auto doubled =
      std::ranges::unique(plain, [](char left, char right) { return left == '/' && right == '/'; });
  plain.erase(doubled.begin(), doubled.end());
  return plain;
}

bool Filter::hides_uri(std::string_view uri) const {
  if (is_open()) return false;
  // Some servers take a backslash for a slash.
  const auto plain =
      plain_uri(boost::ireplace_all_copy(boost::replace_all_copy(std::string{uri}, "\\", "/"), "%5c", "/"));
  auto path = plain.substr(0, plain.find_first_of("?#")) + '/';
  const bool climbs = path.find("/../") != std::string::npos || path.find("/./") != std::string::npos;
  path.erase(path.find_last_not_of('/') + 1);
  return climbs || hides(plain) || Filter{key, std::nullopt, deny}.hides(path);
}

std::vector<std::string> Filter::unmatched(const std::vector<std::string>& names) const {
  std::vector<std::string> found;
  const auto check = [&](std::string_view list, const std::vector<std::string>& globs) {
    for (const auto& glob : globs) {
      if (std::ranges::none_of(names, [&](const std::string& name) { return glob_matches(glob, name); })) {
        found.push_back(fmt::format("\"{}\" in {}.{}", glob, key, list));
      }
    }
  };
  if (allow) check("allow", *allow);
  check("deny", deny);
  return found;
}

}  // namespace config
