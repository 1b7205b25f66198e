// `login` and `logout`.
#include <fmt/format.h>

#include "app/commands.hpp"
#include "auth/browser_login.hpp"
#include "manage/terminal.hpp"
#include "manage/trial.hpp"
#include "os/browser.hpp"

namespace app {
namespace {

auth::Account account_for(config::Config& config, const Options& options) {
  std::erase_if(config.servers, [&](const config::Server& server) { return server.name != options.name; });
  if (config.servers.empty()) {
    throw config::Error{fmt::format("{} has no server \"{}\" that is enabled in this folder.",
                                    config.file.string(), options.name)};
  }
  const auto& connection = config.servers.front().connection;
  if (!connection.problem.empty()) throw config::Error{connection.problem + '.'};
  if (!connection.endpoint || !connection.endpoint->oauth) {
    throw config::Error{
        fmt::format("Server \"{}\" does not use OAuth. That needs a url, no Authorization header and, under "
                    "[auth], oauth.identity.",
                    options.name)};
  }
  if (!options.client.empty() && !connection.is_for_each_user())
    throw config::Error{R"(--client is for a server with oauth.identity = "user".)"};
  return config::account_for(options.name, *connection.endpoint, options.client, config.cluster);
}

// Reads the address that a person pastes, when the browser is on another machine.
class PastedReply final : private rpc::Stream::Listener {
 public:
  PastedReply(rpc::Loop& loop, auth::BrowserLogin& login)
      : login_{login}, stream_{loop, streams_.input(), *this} {
    stream_.start_reading();
  }

 private:
  void on_bytes(std::string_view bytes) override {
    line_ += bytes;
    if (!line_.ends_with('\n')) return;
    line_.erase(line_.find_last_not_of(" \r\n") + 1);
    if (!line_.empty() && !login_.take_reply(line_))
      manage::complain("That is not the address that this login led to. Paste all of it.");
    line_.clear();
  }
  void on_end(const std::string& /*error*/) override { on_bytes("\n"); }

  auth::BrowserLogin& login_;
  std::string line_;
  os::StandardStreams streams_;
  rpc::Stream stream_;
};

void log_in_by_browser(const auth::Account& account) try {
  rpc::Loop loop;
  std::optional<std::string> error;
  std::optional<auth::BrowserLogin> login;
  std::optional<PastedReply> pasted;
  const auto on_url = [&](const std::string& url) {
    os::write_to_stderr(fmt::format(
        "{} this address to log in:\n\n  {}\n\nIf the browser is on another machine, it ends at a page that "
        "does not load. Paste that page's address here.\n",
        os::open_browser(url) ? "Opening" : "Open", url));
    pasted.emplace(loop, *login);
  };
  login.emplace(loop, account, on_url, [&](const std::string& why) { error = why; });
  loop.run_while([&] { return !error; });
  if (!error->empty()) throw std::runtime_error{*error};
} catch (const rpc::CannotListen& error) {
  throw std::runtime_error{error.explain()};
}

}  // namespace

ExitStatus login(const Options& options) {
  auto config = load_config(options);
  const auto account = account_for(config, options);
  try {
    if (account.settings.is_for_machine) {
      auth::renew(account, auth::read_login(account), std::nullopt);
    } else {
      log_in_by_browser(account);
    }
  } catch (const std::runtime_error& error) {
    throw std::runtime_error{fmt::format("Cannot log in to \"{}\": {}.", options.name, error.what())};
  }
  manage::print(fmt::format("Logged in to \"{}\".", options.name));
  if (!options.client.empty()) return done;

  // Apps that ignore list_changed get the server's tools from the cache at their next start.
  config.audit.reset();
  manage::Trial trial{std::move(config), std::nullopt};
  trial.start_all();
  return trial.complain_of_trouble() ? work_failed : done;
}

ExitStatus logout(const Options& options) {
  auto config = load_config(options);
  const auto trouble = auth::log_out(account_for(config, options));
  manage::print(fmt::format("Logged out of \"{}\".", options.name));
  if (!trouble.empty())
    manage::complain(fmt::format("Its tokens are forgotten, but not revoked: {}.", trouble));
  return done;
}

}  // namespace app
