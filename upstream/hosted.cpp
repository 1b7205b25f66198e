#include "upstream/hosted.hpp"

#include <fmt/format.h>

#include "os/ports.hpp"
#include "upstream/server.hpp"

namespace upstream {

std::optional<std::string> HostedProgram::ensure_running() try {
  if (process_) return std::nullopt;
  const auto port = server_->settings.endpoint->url.address.port;
  // The keeper takes the lock over, so it is free again only when the port is.
  const auto lock = os::try_lock(os::runtime_folder() / fmt::format("port-{}.lock", port));
  if (!lock) return std::nullopt;

  if (const auto holder = os::describe_port_holder(port)) {
    return fmt::format(
        "its port {} is held by {}, which no gateway runs. Stop that process, "
        "or remove servers.{}.command to use it as it is",
        port, *holder, server_->name);
  }
  process_ = std::make_unique<Process>(*server_, lock,
                                       [this](const std::string& ending) { end({Cause::crash, ending}); });
  process_->log_output();
  return std::nullopt;
} catch (const std::runtime_error& error) {
  return error.what();
}

void HostedProgram::end(const Failure& failure) {
  if (!process_) return;
  process_.reset();
  for (const auto& [link, on_exit] : std::exchange(links_, {})) on_exit(failure);
}

}  // namespace upstream
