// A server with both `command` and `url`: a local program that speaks HTTP.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "upstream/failure.hpp"
#include "upstream/process.hpp"

namespace upstream {

// The program owns a port, so a machine can run only one. Whichever gateway holds the port's lock runs
// it; the others only connect, and try for the lock whenever they cannot. The links to the server share
// this object, and the program ends with the last of them.
class HostedProgram {
 public:
  using OnExit = std::function<void(const Failure&)>;

  explicit HostedProgram(std::shared_ptr<Server> server) : server_{std::move(server)} {}

  void watch(const void* link, OnExit on_exit) { links_[link] = std::move(on_exit); }
  void unwatch(const void* link) { links_.erase(link); }

  // Starts the program unless this gateway or another runs it. Returns what prevents that.
  std::optional<std::string> ensure_running();
  // For a program that has hung.
  void end(const Failure& failure);

 private:
  std::shared_ptr<Server> server_;
  std::unique_ptr<Process> process_;
  std::map<const void*, OnExit> links_;
};

}  // namespace upstream
