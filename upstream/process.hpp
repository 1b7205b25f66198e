// A server's program, running under a keeper, with its stderr drained into the log.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "os/fd.hpp"
#include "rpc/loop.hpp"

namespace upstream {

class Server;

// Destroying it ends the program's whole tree.
class Process {
 public:
  // Told how the program ended: "exited with status 1".
  using OnExit = std::function<void(const std::string& ending)>;

  // `lock` stays held until the tree is gone. Throws std::runtime_error.
  Process(Server& server, const os::Fd& lock, OnExit on_exit);
  ~Process();

  os::Fd take_input();
  os::Fd take_output();
  // For a program that does not speak on its stdout.
  void log_output();

  // Ends the tree, and runs `then` when it is gone.
  void stop(rpc::Task then);
  int keeper() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace upstream
