// Where spans go, and which calls get them.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "rpc/url.hpp"

namespace metrics {

struct TraceSettings {
  rpc::Url url;  // with /v1/traces
  std::map<std::string, std::string> headers{};
  std::filesystem::path ca_file{};
  std::map<std::string, std::string> resource{};
  double share = 1;            // of the traces that are sampled
  bool follows_parent = true;  // where a caller has decided

  bool operator==(const TraceSettings&) const = default;
};

}  // namespace metrics
