// One HTTP request that blocks, for work off the loop: OAuth, keys and traces.
//
// It is the same client as for calls, on a loop of its own, so the rules for proxies and authorities
// stand once.
#pragma once

#include <filesystem>
#include <string>

#include "rpc/http_reader.hpp"
#include "rpc/url.hpp"

namespace rpc {

struct Fetch {
  std::string_view method;
  Url url;
  std::string headers{};  // whole lines
  std::string body{};
  std::filesystem::path ca_file{};
  Reach least_reach = Reach::this_machine;  // of the addresses that it may connect to
};

struct Fetched {
  HttpHead head;
  std::string body;  // up to 1 MiB; empty for an event stream
};

// It follows no redirect to another origin. Throws std::runtime_error, at the latest after 20 seconds.
Fetched fetch(const Fetch& request);

}  // namespace rpc
