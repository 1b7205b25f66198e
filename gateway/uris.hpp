// Which server a resource URI belongs to, as one session knows it.
//
// A URI stays as it is for the first server to claim it. For any other it becomes an alias, which names
// the server and so needs no table: mcp-gateway://SERVER/URI, or ui://mcp-gateway/SERVER/REST for an
// MCP App. An alias is only a prefix, so a template's alias expands to the alias of its expansion.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace re2 {
class RE2;
}

namespace gateway {

struct OwnUri {
  std::string server;
  std::string uri;
};

std::string alias_for(std::string_view server, std::string_view uri);
std::optional<OwnUri> parse_alias(std::string_view uri);

class UriOwners {
 public:
  enum class Claim : std::uint8_t { listed, as_template, linked };

  // Each returns whether the server may use the URI as it is.
  bool claim(const std::string& server, const std::string& uri, Claim how);
  // Gives up the server's claims of this kind, but for those that it still makes.
  void keep_only(const std::string& server, Claim how, const std::vector<std::string>& uris);

  // By a claim, or else by the matching template with the most literal text. Null if nobody's.
  const std::string* owner_of(const std::string& uri) const;
  // The only server that has claimed anything of this URI's scheme, or null.
  const std::string* owner_of_scheme(std::string_view uri) const;

 private:
  struct Owner {
    std::string server;
    Claim how;
  };
  struct Template {
    std::shared_ptr<const re2::RE2> pattern;
    std::size_t literal_size;
  };

  std::unordered_map<std::string, Owner> owners_;
  std::map<std::string, Template> templates_;
  std::deque<std::string> links_;  // oldest first
  std::size_t link_bytes_ = 0;
};

}  // namespace gateway
