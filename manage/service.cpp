#include "manage/service.hpp"

#include <fmt/ranges.h>

#include "config/variables.hpp"
#include "manage/clients.hpp"
#include "manage/difference.hpp"
#include "manage/terminal.hpp"
#include "os/spawn.hpp"

namespace manage {
namespace {

using namespace std::chrono_literals;

constexpr const char* unit_name = "mcp-gateway.service";
constexpr std::string_view heading = "# Written by `mcp-gateway service install`.";
constexpr auto time_for_servers_to_stop = 15s;

os::Path unit_file() { return os::config_home() / "systemd/user" / unit_name; }

// Nothing if there is none. Throws for one that somebody else wrote.
std::optional<std::string> installed_unit() {
  auto text = read_if_there(unit_file());
  if (text && !text->starts_with(heading))
    throw std::runtime_error{unit_file().string() + " was not written by this command. Move it away first."};
  return text;
}

// One word, as systemd.syntax(7) and systemd.unit(5) read it.
std::string word(std::string text) {
  for (const auto& [plain, escape] : {std::pair{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}, {"%", "%%"}})
    text = replaced(std::move(text), plain, escape);
  return '"' + text + '"';
}

os::Path find_systemctl() {
  auto program = os::find_program("systemctl", os::environment());
  if (program.empty()) {
    throw std::runtime_error{
        "systemctl is not on PATH. Without systemd, have your own supervisor run: "
        "mcp-gateway serve --http --require-token"};
  }
  return program;
}

void systemctl(Strings words) {
  words.insert(words.begin(), {"systemctl", "--user"});
  if (!os::run({find_systemctl(), words, os::environment()})) {
    throw std::runtime_error{fmt::format("`{}` failed. Put right what it says, and run this command again.",
                                         fmt::join(words, " "))};
  }
}

}  // namespace

std::string service_unit(const config::Config& config) {
  std::string environment;
  for (const auto* name : {"PATH", "XDG_STATE_HOME"}) {
    if (const auto value = os::variable(name))
      environment += "Environment=" + word(name + ('=' + *value)) + '\n';
  }
  return fmt::format(
      R"({} Add to it with `systemctl --user edit mcp-gateway`.
[Unit]
Description=MCP gateway

[Service]
Type=exec
ExecStart={} --config {} serve --http --require-token
ExecReload=kill -HUP $MAINPID
{}Restart=on-failure
RestartSec=2
# A wrong config does not mend by itself.
RestartPreventExitStatus=2
# Only the gateway is asked to stop, so that its servers can finish their calls.
KillMode=mixed
TimeoutStopSec={}

[Install]
WantedBy=default.target
)",
      heading, word(os::own_program().string()), replaced(word(config.file.string()), "$", "$$"), environment,
      std::chrono::ceil<std::chrono::seconds>(config.http.drain + time_for_servers_to_stop).count());
}

void install_service(const config::Config& config, bool dry_run) {
  const auto before = installed_unit().value_or("");
  const auto unit = service_unit(config);
  Draft draft;
  const auto pass = config.clients.empty() ? pass_for("local", std::nullopt, config, draft) : Pass{};
  draft.show();
  if (unit != before) print_difference(unit_file().string(), difference(before, unit));
  for (const auto& name : config.variables) {
    if (!config::is_always_inherited(name))
      print_styled(Style::warning,
                   fmt::format("A service does not get your shell's {}. Put it in the env_file.", name));
  }
  if (dry_run) return;

  find_systemctl();
  draft.write();
  os::replace_file(unit_file(), unit, os::Readers::everyone);
  if (!pass.token.empty()) print(fmt::format("The token of client \"local\" is in {}.", pass.file.string()));
  systemctl({"daemon-reload"});
  systemctl({"enable", unit_name});
  systemctl({unit == before ? "start" : "restart", unit_name});
  print(fmt::format("The service is started. Next: mcp-gateway install APP --url {}://{}/mcp",
                    config.http.tls ? "https" : "http", config.http.listen.text()));
}

void uninstall_service(bool dry_run) {
  if (!installed_unit()) {
    print("The service is not installed.");
    return;
  }
  if (!dry_run) {
    systemctl({"disable", "--now", unit_name});
    std::filesystem::remove(unit_file());
    systemctl({"daemon-reload"});
  }
  print(fmt::format("{} {}.", dry_run ? "This would stop and remove" : "Stopped and removed",
                    unit_file().string()));
}

}  // namespace manage
