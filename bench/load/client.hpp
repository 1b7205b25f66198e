// An MCP client that keeps calls in flight and throws at the first wrong reply.
#pragma once

#include <simdjson.h>

#include <chrono>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "load/transport.hpp"
#include "load/workload.hpp"

namespace bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

class Client {
 public:
  Client(Transport& transport, bool stateless) : transport_{transport}, stateless_{stateless} {}

  // Does the handshake, or asks `server/discover`.
  void greet();

  // Makes one call or more, until the time is up. Returns their latencies once all are answered.
  std::vector<Seconds> run(const Workload& workload, std::size_t in_flight = 1, Seconds duration = {});

 private:
  struct Call {
    Clock::time_point sent;
    std::size_t notices = 0;
  };

  void start(const Workload& workload);
  void accept(const Workload& workload, std::string_view message);
  Call& open_call(std::uint64_t id);

  Transport& transport_;
  bool stateless_;
  simdjson::dom::parser parser_;
  std::string request_;
  std::uint64_t last_id_ = 0;
  std::unordered_map<std::uint64_t, Call> calls_;
  std::vector<Seconds> latencies_;
};

}  // namespace bench
