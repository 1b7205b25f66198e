// The config's OAuth settings, toward servers and toward clients.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "rpc/url.hpp"
#include "store/settings.hpp"

namespace auth {

// servers.NAME.oauth
struct OAuthSettings {
  bool is_for_machine = false;  // the client credentials grant
  bool is_for_each_user = false;
  std::string client_id{};
  std::string client_secret{};
  std::string client_metadata_url{};
  std::optional<std::vector<std::string>> scopes{};
  std::optional<std::string> resource{};  // empty to send none
  std::uint16_t callback_port = 0;

  bool operator==(const OAuthSettings&) const = default;
};

// One identity at one server.
struct Account {
  std::string server;
  std::string user;  // empty if all clients share it
  rpc::Url url;
  std::filesystem::path ca_file;
  OAuthSettings settings;
  std::optional<store::ClusterSettings> cluster;  // where its login is kept, if not in a file
};

// [auth]
struct IssuerSettings {
  struct Rule {
    std::string claim;
    std::string value;
    std::optional<std::string> profile;  // without one, all that the servers' rules leave
    bool operator==(const Rule&) const = default;
  };

  std::string issuer;
  std::string audience;
  std::string subject_claim = "sub";
  std::vector<std::string> scopes{};
  std::vector<Rule> rules{};
  std::filesystem::path ca_file{};
  // The gateway's own client at the issuer, with which it learns who visits /connect.
  std::string client_id{};
  std::string client_secret{};

  bool operator==(const IssuerSettings&) const = default;
};

}  // namespace auth
