// The config's [cluster].
#pragma once

#include <filesystem>
#include <string>

#include "rpc/url.hpp"

namespace store {

struct ClusterSettings {
  rpc::Address redis;
  bool tls = false;
  std::string user{};
  std::string password{};
  std::string database{};
  std::filesystem::path ca_file{};
  std::string secret{};

  bool operator==(const ClusterSettings&) const = default;
};

}  // namespace store
