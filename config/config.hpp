// gateway.toml as plain values: variables are expanded, paths are absolute, defaults are filled in.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "auth/settings.hpp"
#include "config/policy.hpp"
#include "metrics/trace_settings.hpp"
#include "os/files.hpp"
#include "os/self.hpp"
#include "protocol/buffer.hpp"
#include "rpc/url.hpp"

namespace config {

using namespace std::chrono_literals;
using Duration = std::chrono::milliseconds;

// Its text says what is wrong, where, and what to do.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Program {
  std::string command;  // a name to find on PATH, or an absolute path
  std::vector<std::string> args;
  os::Environment environment;  // all that it gets
  os::Path cwd;
  bool keep_descendants = false;
  std::vector<os::Path> watched;

  bool operator==(const Program&) const = default;
};

struct Endpoint {
  rpc::Url url;
  std::map<std::string, std::string> headers;
  os::Path ca_file;
  std::optional<auth::OAuthSettings> oauth{};  // present wherever a login may be used

  bool operator==(const Endpoint&) const = default;
};

inline auth::Account account_for(const std::string& server, const Endpoint& endpoint, const std::string& user,
                                 const std::optional<store::ClusterSettings>& cluster) {
  return {server, user, endpoint.url, endpoint.ca_file, *endpoint.oauth, cluster};
}

enum class Isolation : std::uint8_t { client, session, shared };

// How a server is reached and looked after.
struct Connection {
  std::optional<Program> program;
  std::optional<Endpoint> endpoint;
  std::string problem;  // why it cannot start here, such as an unset variable; empty if it can

  Duration timeout = 10min;
  Duration start_timeout = 2min;
  Duration health_interval = 30s;
  Duration health_timeout = 15s;
  std::optional<Duration> idle_stop;
  Isolation isolation = Isolation::client;
  bool lazy = false;
  bool roots = false;
  bool stateless = false;  // it keeps nothing between calls, so each replica may have its own instance

  bool is_for_each_user() const { return endpoint && endpoint->oauth && endpoint->oauth->is_for_each_user; }
  bool operator==(const Connection&) const = default;
};

struct Server {
  std::string name;
  std::string place;  // "FILE:LINE"
  Connection connection;
  std::string prefix;
  std::optional<std::string> instructions;
  Filter tools;
  Filter prompts;
  Filter resources;
  std::vector<ToolRule> tool_rules;
};

struct Client {
  std::string name;
  std::string token_sha256;  // in lower-case hex; empty if `problem` is not
  std::string problem;
  std::optional<std::string> profile{};
  std::map<std::string, Connection> connections{};  // to the servers for which it has credentials of its own
};

struct Audit {
  os::Path file;  // empty for stderr
  bool with_arguments = false;
};

struct Http {
  struct Certificate {
    os::Path chain;
    os::Path key;
    bool operator==(const Certificate&) const = default;
  };

  rpc::Address listen{"127.0.0.1", 8627};
  std::optional<rpc::Url> public_url;
  std::vector<std::string> allowed_hosts;
  std::vector<rpc::Url> allowed_origins;
  std::optional<Certificate> tls;
  Duration drain = 25s;
  Duration session_idle = 30min;
};

struct Limits {
  protocol::Budget bytes;
  std::size_t name_length = 46;
  Duration first_list_wait = 8s;
  Duration call_time = 1h;
  Duration question_time = 10min;
  std::size_t instances = 256;
  std::size_t sessions = 100'000;
  std::size_t client_calls = 2000;
};

enum class LogLevel : std::uint8_t { debug, info, warning, error };

enum class LogFormat : std::uint8_t { text, json };

struct Config {
  const Profile* profile(std::string_view name) const;
  const Client* client(std::string_view name) const;
  bool tells_clients_apart() const { return !clients.empty() || auth; }

  os::Path file;
  std::vector<Server> servers;  // the enabled ones, by name
  std::vector<Profile> profiles;
  std::vector<Client> clients;  // by name
  std::optional<Pins> pins;
  std::optional<auth::IssuerSettings> auth;
  std::optional<store::ClusterSettings> cluster;
  std::optional<Audit> audit;
  std::optional<metrics::TraceSettings> tracing;
  Http http;
  std::optional<rpc::Address> metrics;
  LogLevel log_level = LogLevel::info;
  LogFormat log_format = LogFormat::text;
  Limits limits;

  std::vector<std::string> secrets;  // values that no log may show
  std::vector<os::Path> sources;     // every file that was read, or would have been had it been there
  std::set<std::string> variables;   // those that it takes from the gateway's own environment
};

// A child is told which configs the gateways above it run, so that none starts itself without end.
inline constexpr const char* ancestors_variable = "MCP_GATEWAY_ANCESTORS";

// The file given, else $MCP_GATEWAY_CONFIG, else the one under $XDG_CONFIG_HOME. Never one in the
// working folder unasked: that may be a stranger's checkout, and a config runs commands.
os::Path locate(const os::Path& given);

// Throws Error.
Config load(const os::Path& file);

// What keeps a server from starting that can be told without starting it. Empty if nothing.
std::string obstacle(const std::string& server, const Connection& connection);

// Rules name a tool as SERVER__TOOL, which must read one way only.
inline constexpr std::string_view fit_name_rule = "letters, digits, - and _, with no __ and no _ at its end";
bool is_fit_name(std::string_view server_or_client);

// The config's text with tables added at its end, in its own line endings. Throws Error if the result
// would not be TOML.
std::string with_tables(std::string text, std::string tables, const os::Path& file);

// As the config would have it: "1500ms", "2s", "10m".
std::string to_text(std::chrono::nanoseconds duration);

}  // namespace config
