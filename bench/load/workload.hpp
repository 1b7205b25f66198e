// The requests that bench-load can repeat, each with what makes its reply right.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace bench {

struct Workload {
  std::string method;
  std::string name{};      // the tool or the resource
  std::string params{};    // the members of `params`, but for `_meta` and the echoed text
  std::string text{};      // goes to the echo tool behind the call's id, so that swapped replies show
  std::string expected{};  // the reply must hold these very bytes
  std::size_t notices = 0;
  std::size_t tools = 0;
};

Workload greeting(bool stateless);

// `prefix` is what the relay puts before the names of tools; `tools` is how many it should list.
Workload find_workload(std::string_view name, std::string_view prefix, std::size_t tools);

}  // namespace bench
