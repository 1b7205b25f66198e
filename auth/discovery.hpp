// Finds a server's authorization server. All of this blocks, and throws std::runtime_error.
//
// The URLs come from the server, so they are not trusted: each must be HTTPS unless the server is on
// loopback, and no nearer to this machine than the server is.
#pragma once

#include "auth/settings.hpp"
#include "protocol/json.hpp"
#include "rpc/fetch.hpp"

namespace auth {

// What a 401 or a 403 says in WWW-Authenticate.
struct Challenge {
  static Challenge from(const rpc::HttpHead& head);

  std::string resource_metadata{};
  std::string scope{};
  bool lacks_scope = false;
};

// Fetches what `home` points to, within those rules.
class Courier {
 public:
  Courier(rpc::Url home, std::filesystem::path ca_file);

  rpc::Url vet(const std::string& url) const;
  rpc::Fetched post(const std::string& url, std::string_view type, std::string body,
                    const std::string& headers = {}) const;
  // The JSON object there. Empty if the answer is that there is none.
  std::string get(const std::string& url) const;

 private:
  rpc::Url home_;
  std::filesystem::path ca_file_;
  rpc::Reach reach_;
};

// An authorization server's metadata.
struct Provider {
  std::string text(std::string_view key) const { return protocol::Json{metadata}[key].string(); }
  bool says(std::string_view key) const { return protocol::Json{metadata}[key].is_true(); }
  bool has(std::string_view key) const { return static_cast<bool>(protocol::Json{metadata}[key]); }
  bool lists(std::string_view key, std::string_view value) const;

  std::string metadata;
};

Provider find_provider(const Courier& courier, const std::string& issuer);

struct Protection {
  Provider provider;
  std::string resource;
  std::string scope;  // what the server asks for, or else what it supports
};

// Asks the server for a challenge unless it is given one.
Protection discover(const Account& account, const Courier& courier, std::optional<Challenge> challenge);

}  // namespace auth
