// The commands. Each returns the exit status, or throws config::Error for wrong usage or a wrong config.
#pragma once

#include <optional>
#include <string>

#include "config/config.hpp"

namespace app {

enum ExitStatus : std::uint8_t { done = 0, work_failed = 1, wrong_usage = 2 };

struct Options {
  std::string config;
  bool json = false;
  bool dry_run = false;

  std::optional<std::string> http;  // empty for the config's address
  bool require_token = false;
  std::optional<std::string> profile;
  bool all = false;
  std::string name;  // of the tool, the server, the client, the app or the action
  std::string client;
  std::string arguments = "{}";

  std::vector<std::string> files;
  std::string scope = "user";
  bool replace = false;
  std::string url;
};

ExitStatus serve(const Options& options);
ExitStatus check(const Options& options);
ExitStatus tools(const Options& options);
ExitStatus call(const Options& options);
ExitStatus status(const Options& options);
ExitStatus doctor(const Options& options);
ExitStatus lock(const Options& options);
ExitStatus login(const Options& options);
ExitStatus logout(const Options& options);
ExitStatus token(const Options& options);
ExitStatus import_servers(const Options& options);
ExitStatus install(const Options& options);
ExitStatus uninstall(const Options& options);
ExitStatus service(const Options& options);

inline config::Config load_config(const Options& options) {
  return config::load(config::locate(options.config));
}

}  // namespace app
