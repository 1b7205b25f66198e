// The command line.
#include <CLI/CLI.hpp>

#include "app/commands.hpp"
#include "manage/apps.hpp"
#include "manage/terminal.hpp"
#include "metrics/log.hpp"
#include "os/keeper.hpp"
#include "os/orders.hpp"
#include "rpc/crypto.hpp"

namespace app {
namespace {

int run(int argc, char** argv) {
  Options options;
  auto* chosen = &serve;
  CLI::App cli{"Many MCP servers behind one stdio or HTTP entry. Without a command, it serves on stdio.",
               "mcp-gateway"};
  cli.set_version_flag("--version", "mcp-gateway " MCP_GATEWAY_VERSION);
  cli.add_option("--config", options.config,
                 "Default: $MCP_GATEWAY_CONFIG, or ~/.config/mcp-gateway/gateway.toml")
      ->type_name("FILE");
  cli.add_option("--profile", options.profile,
                 "Only what this profile admits; for serve, tools, call and install")
      ->type_name("NAME");
  cli.fallthrough()->require_subcommand(0, 1);

  const auto command = [&](const char* name, auto* function, const char* description) {
    return cli.add_subcommand(name, description)->callback([&chosen, function] { chosen = function; });
  };
  const auto report = [&](const char* name, auto* function, const char* description) {
    auto* added = command(name, function, description);
    added->add_flag("--json", options.json, "Print JSON");
    return added;
  };

  std::string address;
  auto* serving = command("serve", serve, "Speak MCP on stdin and stdout, or over HTTP");
  auto* http = serving
                   ->add_option("--http", address,
                                "Serve at http://HOST:PORT/mcp; default: http.listen, or 127.0.0.1:8627")
                   ->type_name("[[HOST:]PORT]")
                   ->expected(0, 1);
  serving->add_flag("--require-token", options.require_token, "Let nobody in while the config has no clients")
      ->needs(http);
  report("check", check, "Validate the config; start nothing");
  report("tools", tools, "List the merged tools")
      ->add_flag("--all", options.all, "Add hidden tools, with the rule that hides each");

  auto* calling = report("call", call, "Call one tool, through the same rules");
  calling->add_option("TOOL", options.name, "Its name, as `tools` shows it")->required();
  calling->add_option("JSON", options.arguments, "Its arguments, as an object; - reads them from stdin");

  report("status", status, "Show the running gateways and their servers");
  report("doctor", doctor, "Try each server, and say why it does not connect and what to do")
      ->add_option("SERVER", options.name, "Only this one");
  command("lock", lock, "Pin today's tool definitions in gateway.lock")
      ->add_flag("--dry-run", options.dry_run, "Show the difference, and write nothing");

  for (auto* each : {command("login", login, "Log in to a server by OAuth"),
                     command("logout", logout, "Revoke and forget a server's login")}) {
    each->add_option("SERVER", options.name, "Its name in the config")->required();
    each->add_option("--client", options.client, "For this client, where oauth.identity is \"user\"")
        ->type_name("NAME");
  }

  auto* making =
      report("token", token, "Make a bearer token for a new client, and add the client to the config");
  making->add_option("CLIENT", options.name, "The client's name")->required();
  making->add_flag("--dry-run", options.dry_run, "Show the change, and make none");

  const auto change = [&](const char* name, auto* function, const char* description) {
    auto* added = command(name, function, description);
    added->add_flag("--dry-run", options.dry_run, "Show the change, and make none");
    return added;
  };
  change("import", import_servers, "Add the servers in apps' configs to the config")
      ->add_option("FILE", options.files, "An app's config; default: those of every app found");
  auto* installing = change("install", install, "Add the gateway to an app, and carry over the app's guards");
  for (auto* each : {installing, change("uninstall", uninstall, "Undo what install did to an app")})
    each->add_option("APP", options.name, manage::app_names())->required();
  installing->add_option("--scope", options.scope, "For this folder alone, or everywhere (the default)")
      ->check(CLI::IsMember({"project", "user"}));
  installing->add_flag("--replace", options.replace, "Remove the entries that the gateway now serves");
  installing->add_option("--url", options.url, "Use the resident gateway there")->type_name("URL");
  change("service", service, "Keep a gateway resident as a systemd user unit, guarded by a token")
      ->add_option("ACTION", options.name)
      ->check(CLI::IsMember({"install", "uninstall", "print"}))
      ->required();

  try {
    cli.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return cli.exit(error) == 0 ? done : wrong_usage;
  }
  if (http->count() > 0) options.http = address;
  return chosen(options);
}

}  // namespace
}  // namespace app

int main(int argc, char** argv) try {
  if (argc == 1 && argv[0] == os::keeper_name) return os::run_keeper();
  os::prepare_process();
  rpc::prepare_crypto();
  const int status = app::run(argc, argv);
  logging::flush();
  return status;
} catch (const config::Error& error) {
  manage::complain(error.what());
  return app::wrong_usage;
} catch (const std::exception& error) {
  manage::complain(error.what());
  return app::work_failed;
}
