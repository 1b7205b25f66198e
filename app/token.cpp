// `token`: makes a client. The token is shown once, and only its digest is stored.
#include <fmt/format.h>

#include "app/commands.hpp"
#include "auth/tokens.hpp"
#include "manage/terminal.hpp"
#include "protocol/json.hpp"

namespace app {

ExitStatus token(const Options& options) {
  const auto editing =
      os::wait_for_lock(std::filesystem::absolute(config::locate(options.config)).parent_path());
  const auto config = load_config(options);
  if (std::ranges::count(config.clients, options.name, &config::Client::name) > 0) {
    throw config::Error{
        fmt::format("{} has a client \"{}\" already. To give it a new token, remove its table first.",
                    config.file.string(), options.name)};
  }
  if (!config::is_fit_name(options.name))
    throw config::Error{fmt::format("A client's name has {}.", config::fit_name_rule)};

  const auto made = auth::make_token();
  const auto table =
      fmt::format("[clients.{}]\ntoken_sha256 = \"{}\"\n", options.name, auth::digest_of(made));
  const auto text = config::with_tables(os::read_file(config.file), table, config.file);
  if (options.dry_run) {
    manage::print_text(
        options.json ? fmt::format(R"({{"client":"{}","added":{}}})", options.name, protocol::quote(table))
                     : fmt::format("This would be added to {}:\n\n{}", config.file.string(), table));
    return done;
  }
  os::replace_file(config.file, text);
  manage::print(options.json ? fmt::format(R"({{"client":"{}","token":"{}"}})", options.name, made) : made);
  os::write_to_stderr(fmt::format("Client \"{}\" is added to {}. Its token is not shown again.\n",
                                  options.name, config.file.string()));
  return done;
}

}  // namespace app
