// `service`: a resident gateway as a systemd user unit.
#pragma once

#include "config/config.hpp"

namespace manage {

std::string service_unit(const config::Config& config);

// These throw std::runtime_error if systemctl fails.
void install_service(const config::Config& config, bool dry_run);
void uninstall_service(bool dry_run);

}  // namespace manage
