// Reads gateway.toml, but for its servers.
#include <fmt/format.h>

#include <boost/algorithm/string/case_conv.hpp>

#include "config/cluster.hpp"
#include "config/config.hpp"
#include "config/oauth.hpp"
#include "config/pins.hpp"
#include "config/rules.hpp"
#include "config/server.hpp"
#include "config/tracing.hpp"
#include "rpc/crypto.hpp"

namespace config {
namespace {

using Secrecy = Variables::Secrecy;
using Strings = std::vector<std::string>;

constexpr std::size_t format_version = 1;
constexpr std::size_t gibibyte = std::size_t{1} << 30U;

std::optional<rpc::Address> read_address(Table& table, Variables& variables) {
  const auto text = variables.string(table, "listen", Secrecy::open);
  variables.refuse_problem(table);
  auto address = text ? rpc::Address::parse(*text) : std::nullopt;
  if (text && !address)
    table.fail("listen", R"(must be "HOST:PORT", such as "127.0.0.1:8627" or "[::1]:8627")");
  return address;
}

rpc::Url url_from(const Table& table, const std::string& key, const std::string& text) {
  const auto url = rpc::Url::parse(text);
  if (!url) table.fail(key, fmt::format("has \"{}\", which is no http:// or https:// URL", text));
  return *url;
}

Http read_http(Table table, Variables& variables) {
  Http http;
  const auto public_url = variables.string(table, "public_url", Secrecy::open);
  auto tls = table.table("tls");
  const auto chain = variables.path(tls, "cert");
  const auto key = variables.path(tls, "key");
  http.listen = read_address(table, variables).value_or(http.listen);

  if (public_url) http.public_url = url_from(table, "public_url", *public_url);
  tls.refuse_unknown_keys();
  if (table.has("tls") && !(chain && key)) table.fail("tls", "needs both cert and key");
  if (chain && key) http.tls = {*chain, *key};
  for (const auto& text : table.strings("allowed_hosts").value_or(Strings{})) {
    const auto host = rpc::Address::host_of(text);
    if (!host) table.fail("allowed_hosts", fmt::format("has \"{}\", which is no host name", text));
    http.allowed_hosts.push_back(*host);
  }
  for (const auto& text : table.strings("allowed_origins").value_or(Strings{})) {
    http.allowed_origins.push_back(url_from(table, "allowed_origins", text));
  }
  http.drain = table.duration("drain").value_or(http.drain);
  http.session_idle = table.duration("session_idle").value_or(http.session_idle);
  return http;
}

void read_token(Table& table, Client& client, Variables& variables) {
  const auto token = variables.string(table, "token", Secrecy::whole);
  const auto digest = variables.string(table, "token_sha256", Secrecy::open);
  table.refuse_unknown_keys();
  if (token.has_value() == digest.has_value()) {
    table.fail("", fmt::format("needs either token or token_sha256. To make one, run: mcp-gateway token {}",
                               client.name));
  }
  if (token && token->empty()) variables.note_problem(table.path_of("token") + " is empty");
  client.problem = variables.take_problem();
  if (!client.problem.empty()) return;

  const auto hex = token ? rpc::to_hex(rpc::sha256(*token)) : boost::to_lower_copy(*digest);
  if (hex.size() != 64 || hex.find_first_not_of("0123456789abcdef") != std::string::npos) {
    table.fail("token_sha256", "must be the token's SHA-256, as 64 hexadecimal digits");
  }
  client.token_sha256 = hex;
}

Client read_client(Table table, const std::string& name, const Config& config, const Table& servers,
                   Variables& variables) {
  Client client{name, {}, {}, table.string("profile")};
  if (client.profile && config.profile(*client.profile) == nullptr) table.fail("profile", "names no profile");
  auto own = table.table("servers");
  for (const auto& server : own.keys()) {
    if (!servers.has(server)) own.fail(server, "names no server");
    const auto found = std::ranges::find(config.servers, server, &Server::name);
    client.connections[server] =
        with_credentials(own.table(server), found != config.servers.end() ? &*found : nullptr, variables);
  }
  read_token(table, client, variables);
  return client;
}

std::optional<Audit> read_audit(Table& root, Variables& variables) {
  auto table = root.table("audit");
  const auto file = variables.string(table, "file", Secrecy::open);
  const bool with_arguments = table.boolean("arguments").value_or(false);
  variables.refuse_problem(table);
  table.refuse_unknown_keys();
  if (root.has("audit") && !file) root.fail("audit", R"(needs a file, such as "audit.jsonl" or "stderr")");
  return file
             ? std::optional{Audit{*file == "stderr" ? os::Path{} : variables.resolve(*file), with_arguments}}
             : std::nullopt;
}

std::vector<Client> read_clients(Table table, const Config& config, const Table& servers,
                                 Variables& variables) {
  std::vector<Client> clients;
  std::map<std::string, std::string> by_token;
  for (const auto& name : table.keys()) {
    check_name(table, name);
    const auto& client =
        clients.emplace_back(read_client(table.table(name), name, config, servers, variables));
    const auto [owner, is_new] = by_token.try_emplace(client.token_sha256, name);
    if (!is_new && client.problem.empty()) {
      table.fail(name, fmt::format("has the token of clients.{}. Give each its own", owner->second));
    }
  }
  return clients;
}

Limits read_limits(Table table) {
  Limits limits;
  limits.bytes.message = table.size("message", 2 * gibibyte).value_or(limits.bytes.message);
  // A message lies in memory as read, as kept for a retry and as written, within one client's quarter.
  constexpr std::size_t messages_in_memory = 16;
  const auto least_memory = messages_in_memory * limits.bytes.message;
  limits.bytes.memory =
      table.size("memory", 1024 * gibibyte).value_or(std::max(limits.bytes.memory, least_memory));
  if (limits.bytes.memory < least_memory) {
    table.fail("memory", "must be at least 16 times limits.message, which is \"64MiB\" unless it is set");
  }
  limits.name_length = table.count("name_length", 16, 128).value_or(limits.name_length);
  limits.first_list_wait = table.duration("first_list_wait").value_or(limits.first_list_wait);
  limits.call_time = table.duration("call_time").value_or(limits.call_time);
  limits.question_time = table.duration("question_time").value_or(limits.question_time);
  limits.instances = table.count("instances", 1, 1'000'000).value_or(limits.instances);
  limits.sessions = table.count("sessions", 1, 100'000'000).value_or(limits.sessions);
  limits.client_calls = table.count("client_calls", 1, 10'000).value_or(limits.client_calls);
  return limits;
}

}  // namespace

Config load(const os::Path& file) {
  std::error_code unreachable;
  if (!std::filesystem::exists(file, unreachable) && !unreachable) {
    throw Error{fmt::format("There is no config at {}. Write one there, or name another with --config.",
                            file.string())};
  }
  auto root = Table::parse(read_text(file), file.string());
  root.count("version", format_version, format_version);

  Config config;
  config.file = std::filesystem::absolute(file).lexically_normal();
  Variables variables{root, config.file.parent_path()};
  auto servers = root.table("servers");
  for (const auto& name : servers.keys()) {
    if (auto server = read_server(servers, name, root.has("auth"), variables))
      config.servers.push_back(std::move(*server));
  }
  config.profiles = read_profiles(root.table("profiles"), servers.keys());
  config.clients = read_clients(root.table("clients"), config, servers, variables);
  config.audit = read_audit(root, variables);
  config.http = read_http(root.table("http"), variables);
  if (const auto auth = root.table("auth"); root.has("auth"))
    config.auth = read_auth(auth, config, variables);
  if (const auto cluster = root.table("cluster"); root.has("cluster"))
    config.cluster = read_cluster(cluster, variables);
  config.tracing = read_tracing(root.table("tracing"), variables);
  auto metrics = root.table("metrics");
  config.metrics = read_address(metrics, variables);
  config.log_level = root.table("log")
                         .choice<LogLevel>("level", {"debug", "info", "warning", "error"})
                         .value_or(config.log_level);
  config.log_format =
      root.table("log").choice<LogFormat>("format", {"text", "json"}).value_or(config.log_format);
  config.limits = read_limits(root.table("limits"));
  root.refuse_unknown_keys();
  config.pins = read_pins(lock_file_for(config.file));
  config.secrets = variables.secrets();
  config.sources = variables.sources();
  config.sources.insert(config.sources.end(), {config.file, lock_file_for(config.file)});
  if (const auto& tls = config.http.tls) config.sources.insert(config.sources.end(), {tls->chain, tls->key});
  config.variables = variables.names_used();
  return config;
}

}  // namespace config
