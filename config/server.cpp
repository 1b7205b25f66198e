#include "config/server.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "config/oauth.hpp"
#include "config/rules.hpp"
#include "protocol/names.hpp"
#include "rpc/base64.hpp"
#include "rpc/http_reader.hpp"

namespace config {
namespace {

using Secrecy = Variables::Secrecy;
using Strings = std::vector<std::string>;

void read_env(Table table, Variables& variables, os::Environment& environment) {
  for (const auto& name : table.keys()) {
    if (name.empty() || name.find('=') != std::string::npos) table.fail(name, "is no name for a variable");
    environment[name] =
        *variables.string(table, name, is_always_inherited(name) ? Secrecy::open : Secrecy::whole);
  }
}

os::Environment read_environment(Table& table, Variables& variables) {
  const auto globs = table.is_boolean("inherit_env")
                         ? (*table.boolean("inherit_env") ? Strings{"*"} : Strings{})
                         : table.strings("inherit_env").value_or(Strings{});
  os::Environment environment;
  for (const auto& [name, value] : os::environment()) {
    const auto matches = [&key = name](const std::string& glob) { return glob_matches(glob, key); };
    const bool always = is_always_inherited(name);
    if (!always && std::ranges::none_of(globs, matches)) continue;
    environment[name] = value;
    if (!always) variables.keep_secret(value);
  }
  for (const auto& [name, value] : variables.env_file(table))
    variables.keep_secret(environment[name] = value);

  read_env(table.table("env"), variables, environment);
  return environment;
}

std::optional<Program> read_program(Table& table, Variables& variables) {
  Program program;
  const auto command = variables.string(table, "command", Secrecy::open);
  program.command = command.value_or("");
  if (program.command.find('/') != std::string::npos) program.command = variables.resolve(program.command);
  for (const auto& argument : table.strings("args").value_or(Strings{})) {
    program.args.push_back(
        variables.expand(table, "args", Variables::with_home(argument), Secrecy::expansions));
  }
  program.environment = read_environment(table, variables);
  program.cwd = variables.path(table, "cwd").value_or(variables.project());
  program.keep_descendants = table.boolean("keep_descendants").value_or(false);
  for (const auto& path : table.strings("watch").value_or(Strings{})) {
    program.watched.push_back(variables.resolve(variables.expand(table, "watch", path, Secrecy::open)));
  }
  if (command && command->empty() && !variables.has_problem()) table.fail("command", "is empty");
  return command ? std::optional{program} : std::nullopt;
}

std::optional<Endpoint> read_endpoint(Table& table, Variables& variables) {
  const auto text = variables.string(table, "url", Secrecy::expansions);
  Endpoint endpoint{
      {}, read_headers(table.table("headers"), variables), variables.path(table, "ca_file").value_or("")};
  if (!text) return std::nullopt;
  const auto url = rpc::Url::parse(*text);
  if (!url && !variables.has_problem()) {
    table.fail("url", "must be an http:// or https:// URL, with spaces and the like percent-encoded");
  }
  endpoint.url = url.value_or(rpc::Url{});
  if (const auto query = endpoint.url.target.find('?'); query != std::string::npos) {
    variables.keep_secret(endpoint.url.target.substr(query + 1));
  }
  if (!endpoint.url.credentials.empty()) {
    variables.keep_secret(
        endpoint.headers.try_emplace("Authorization", "Basic " + rpc::to_base64(endpoint.url.credentials))
            .first->second);
  }
  return endpoint;
}

bool has_authorization(const Endpoint& endpoint) {
  return std::ranges::any_of(endpoint.headers, [](const auto& header) {
    return rpc::same_ignoring_case(header.first, "authorization");
  });
}

// A login needs no settings. But under [auth] it would be everyone's, so there it must be asked for.
void add_oauth(Table& table, bool has_issuer, Variables& variables, Endpoint& endpoint) {
  if (table.has("oauth") && has_authorization(endpoint))
    table.fail("oauth", "cannot go with an Authorization header. Remove one");
  if (table.has("oauth") || (!has_issuer && !has_authorization(endpoint)))
    endpoint.oauth = read_oauth(table.table("oauth"), has_issuer, variables);
}

Connection read_connection(Table& table, bool has_issuer, Variables& variables) {
  Connection connection;
  connection.program = read_program(table, variables);
  connection.endpoint = read_endpoint(table, variables);
  if (!table.has("oauth") || !connection.endpoint) table.json("oauth");  // it is a known key all the same
  if (connection.endpoint) add_oauth(table, has_issuer, variables, *connection.endpoint);
  connection.problem = variables.take_problem();
  connection.timeout = table.duration("timeout").value_or(connection.timeout);
  connection.start_timeout = table.duration("start_timeout").value_or(connection.start_timeout);
  connection.health_interval = table.duration("health_interval").value_or(connection.health_interval);
  connection.health_timeout = table.duration("health_timeout").value_or(connection.health_timeout);
  connection.idle_stop = table.duration("idle_stop");
  connection.isolation =
      table.choice<Isolation>("isolation", {"client", "session", "shared"}).value_or(connection.isolation);
  connection.lazy = table.choice<bool>("start", {"eager", "lazy"}).value_or(false);
  connection.roots = table.boolean("roots").value_or(false);
  connection.stateless = table.boolean("stateless").value_or(false);
  return connection;
}

void check_keys_apply(const Table& table, const Connection& connection) {
  if (!connection.program && !connection.endpoint) table.fail("", "needs a command or a url");
  for (const auto* key : {"args", "env", "env_file", "inherit_env", "cwd", "keep_descendants", "watch"}) {
    if (!connection.program && table.has(key)) table.fail(key, "has no effect without a command. Remove it");
  }
  for (const auto* key : {"headers", "ca_file", "oauth"}) {
    if (!connection.endpoint && table.has(key)) table.fail(key, "has no effect without a url. Remove it");
  }
  if (connection.program && connection.endpoint && connection.problem.empty() &&
      !connection.endpoint->url.address.is_loopback()) {
    table.fail("url",
               "must be on this machine, such as http://127.0.0.1:3000/mcp, since the server has a command");
  }
}

bool belongs_here(Table& table, Variables& variables) {
  const auto projects = table.strings("projects");
  return !projects || std::ranges::any_of(*projects, [&](const std::string& project) {
    return os::is_inside(variables.project(),
                         variables.resolve(variables.expand(table, "projects", project, Secrecy::open)));
  });
}

}  // namespace

std::map<std::string, std::string> read_headers(Table table, Variables& variables) {
  std::map<std::string, std::string> headers;
  for (const auto& name : table.keys()) {
    if (!protocol::is_header_name(name)) table.fail(name, "is no name for an HTTP header");
    for (const auto* own : {"host", "connection", "content-length", "transfer-encoding", "accept-encoding",
                            "mcp-session-id", "mcp-protocol-version", "mcp-method", "mcp-name"}) {
      if (rpc::same_ignoring_case(name, own))
        table.fail(name, "is a header that the gateway sets. Remove it");
    }
    const auto value = *variables.string(table, name, Secrecy::whole);
    if (std::ranges::any_of(value, [](unsigned char byte) { return byte < ' ' && byte != '\t'; })) {
      variables.note_problem(table.path_of(name) + " holds a line break or a control character. Remove it");
    }
    // Often copied from an app's config, and the gateway sends what the protocol asks for.
    if (!rpc::same_ignoring_case(name, "accept") && !rpc::same_ignoring_case(name, "content-type"))
      headers[name] = value;
  }
  return headers;
}

void check_name(const Table& table, const std::string& name) {
  if (!is_fit_name(name)) table.fail(name, fmt::format("needs another name: {}", fit_name_rule));
}

Connection with_credentials(Table table, const Server* server, Variables& variables) {
  Connection any;
  any.program.emplace();
  any.endpoint.emplace();
  auto connection = server != nullptr ? server->connection : any;
  // One program owns the port, so only headers can tell its clients apart.
  if (table.has("env") && server != nullptr && (!connection.program || connection.endpoint)) {
    table.fail("env", "is only for a server that has a command and no url");
  }
  if (table.has("headers") && !connection.endpoint)
    table.fail("headers", "is only for a server that has a url");
  auto env = table.table("env");
  if (connection.program) read_env(env, variables, connection.program->environment);
  for (const auto& [name, value] : read_headers(table.table("headers"), variables)) {
    auto& headers = connection.endpoint->headers;
    std::erase_if(headers,
                  [&key = name](const auto& header) { return rpc::same_ignoring_case(header.first, key); });
    headers[name] = value;
  }
  if (connection.endpoint && has_authorization(*connection.endpoint)) connection.endpoint->oauth.reset();
  if (variables.has_problem()) connection.problem = variables.take_problem();
  return connection;
}

std::optional<Server> read_server(Table& servers, const std::string& name, bool has_issuer,
                                  Variables& variables) {
  check_name(servers, name);
  auto table = servers.table(name);
  const bool wanted = table.boolean("enabled").value_or(true);
  const bool here = belongs_here(table, variables);
  Server server{.name = name,
                .place = table.place(),
                .connection = read_connection(table, has_issuer, variables),
                .prefix = table.string("prefix").value_or(name),
                .instructions = table.string("instructions"),
                .tools = read_filter(table),
                .prompts = read_filter(table.table("prompts")),
                .resources = read_uri_filter(table.table("resources")),
                .tool_rules = read_tool_rules(table.table("tools"), variables)};
  if (variables.has_problem()) server.connection.problem = variables.take_problem();
  table.refuse_unknown_keys();  // first, since "comand" explains a missing command
  check_keys_apply(table, server.connection);
  if (!protocol::is_plain_name(server.prefix)) table.fail("prefix", "may hold only letters, digits, - and _");
  return wanted && here ? std::optional{server} : std::nullopt;
}

}  // namespace config
