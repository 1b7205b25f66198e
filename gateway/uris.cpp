#include "gateway/uris.hpp"

#include <re2/re2.h>

#include <unordered_set>

namespace gateway {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view alias_start = "mcp-gateway://";
constexpr std::string_view app_scheme = "ui://";
constexpr std::string_view app_alias_start = "ui://mcp-gateway/";
constexpr std::size_t most_link_bytes = 4 << 20;
constexpr std::size_t bytes_for_each_link = 128;

// RFC 6570, loosely: only an expression with an operator can expand to a slash.
std::pair<std::string, std::size_t> pattern_for(std::string_view uri_template) {
  std::string pattern;
  std::size_t literal_size = 0;
  while (!uri_template.empty()) {
    const auto close = uri_template.find('}', uri_template.find('{'));
    const auto literal = uri_template.substr(0, close == npos ? npos : uri_template.find('{'));
    pattern += RE2::QuoteMeta(std::string{literal});
    literal_size += literal.size();
    if (close == npos) break;
    const auto expression = uri_template.substr(literal.size(), close - literal.size());
    pattern += expression.find_first_of("+#/?&*") != npos ? ".*" : "[^/]*";
    uri_template.remove_prefix(close + 1);
  }
  return {pattern, literal_size};
}

}  // namespace

std::string alias_for(std::string_view server, std::string_view uri) {
  const bool is_app = uri.starts_with(app_scheme);
  return std::string{is_app ? app_alias_start : alias_start}.append(server).append("/").append(
      uri.substr(is_app ? app_scheme.size() : 0));
}

std::optional<OwnUri> parse_alias(std::string_view uri) {
  const bool is_app = uri.starts_with(app_alias_start);
  if (!is_app && !uri.starts_with(alias_start)) return std::nullopt;
  uri.remove_prefix(is_app ? app_alias_start.size() : alias_start.size());
  const auto slash = uri.find('/');
  if (slash == npos) return std::nullopt;
  return OwnUri{std::string{uri.substr(0, slash)},
                std::string{is_app ? app_scheme : ""}.append(uri.substr(slash + 1))};
}

bool UriOwners::claim(const std::string& server, const std::string& uri, Claim how) {
  if (parse_alias(uri)) return false;  // from another gateway, or a server that poses as its neighbour
  if (const auto* owner = how == Claim::linked ? owner_of(uri) : nullptr) return *owner == server;
  const auto [entry, is_new] = owners_.try_emplace(uri, Owner{server, how});
  if (entry->second.server != server) return false;
  entry->second.how = how;

  if (how == Claim::as_template && !templates_.contains(uri)) {
    const auto [pattern, literal_size] = pattern_for(uri);
    templates_[uri] = {std::make_shared<const RE2>(pattern, RE2::Quiet), literal_size};
  } else if (how == Claim::linked) {
    link_bytes_ += links_.emplace_back(uri).size() + bytes_for_each_link;
    for (; link_bytes_ > most_link_bytes; links_.pop_front()) {
      link_bytes_ -= links_.front().size() + bytes_for_each_link;
      const auto oldest = owners_.find(links_.front());
      if (oldest != owners_.end() && oldest->second.how == Claim::linked) owners_.erase(oldest);
    }
  }
  return true;
}

void UriOwners::keep_only(const std::string& server, Claim how, const std::vector<std::string>& uris) {
  const std::unordered_set<std::string_view> kept{uris.begin(), uris.end()};
  std::erase_if(owners_, [&](const auto& entry) {
    return entry.second.how == how && entry.second.server == server && !kept.contains(entry.first);
  });
  std::erase_if(templates_, [&](const auto& entry) { return !owners_.contains(entry.first); });
}

const std::string* UriOwners::owner_of(const std::string& uri) const {
  if (const auto found = owners_.find(uri); found != owners_.end()) return &found->second.server;
  const std::pair<const std::string, Template>* best = nullptr;
  for (const auto& each : templates_) {
    const bool is_closer = best == nullptr || each.second.literal_size > best->second.literal_size;
    if (is_closer && RE2::FullMatch(uri, *each.second.pattern)) best = &each;
  }
  return best != nullptr ? &owners_.at(best->first).server : nullptr;
}

const std::string* UriOwners::owner_of_scheme(std::string_view uri) const {
  const auto scheme = uri.substr(0, uri.find(':') + 1);
  const std::string* only = nullptr;
  for (const auto& [claimed, owner] : owners_) {
    if (scheme.empty() || !claimed.starts_with(scheme)) continue;
    if (only != nullptr && *only != owner.server) return nullptr;
    only = &owner.server;
  }
  return only;
}

}  // namespace gateway
