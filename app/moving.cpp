// `import`, `install`, `uninstall` and `service`: the commands that change other programs' settings.
#include "app/commands.hpp"
#include "manage/import.hpp"
#include "manage/install.hpp"
#include "manage/record.hpp"
#include "manage/service.hpp"
#include "manage/terminal.hpp"

namespace app {
namespace {

// One command at a time edits the config and the apps' files.
struct Turn {
  explicit Turn(const Options& options)
      : config{std::filesystem::absolute(config::locate(options.config)).lexically_normal()},
        lock{os::wait_for_lock(config.parent_path())} {}

  os::Path config;
  os::Fd lock;
};

}  // namespace

ExitStatus import_servers(const Options& options) {
  if (!options.dry_run) os::make_private_folders(config::locate(options.config).parent_path());
  const Turn turn{options};
  return manage::import_servers(turn.config, options.files, options.dry_run) ? done : work_failed;
}

ExitStatus install(const Options& options) {
  const Turn turn{options};
  const manage::Wish wish{.app = manage::app_named(options.name),
                          .config = turn.config,
                          .profile = options.profile,
                          .url = options.url,
                          .for_project = options.scope == "project",
                          .replace = options.replace,
                          .dry_run = options.dry_run};
  return manage::install(wish) ? done : work_failed;
}

ExitStatus uninstall(const Options& options) {
  const Turn turn{options};
  manage::uninstall(manage::app_named(options.name), options.dry_run);
  return done;
}

ExitStatus service(const Options& options) {
  const Turn turn{options};
  if (options.name == "print") manage::print_text(manage::service_unit(load_config(options)));
  if (options.name == "install") manage::install_service(load_config(options), options.dry_run);
  if (options.name == "uninstall") manage::uninstall_service(options.dry_run);
  return done;
}

}  // namespace app
