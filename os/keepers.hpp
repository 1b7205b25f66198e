// The gateway's side of its keepers: starts them, reaps them, and stands in for one that is killed.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "os/orders.hpp"

namespace os {

// The gateway's ends. Closing the lifeline has the keeper end the child's tree.
struct Child {
  pid_t keeper = 0;
  Fd input;
  Fd output;
  Fd errors;
  Fd lifeline;
};

// There is one for the process, which it makes a subreaper.
class Keepers {
 public:
  using OnEnd = std::function<void(double cpu_seconds)>;

  Keepers();

  // The keeper holds `lock`, if there is one, until the tree is gone. Throws std::system_error.
  Child start(Command command, bool keep_descendants, const Fd& lock, OnEnd on_end);

  // To be called on SIGCHLD. It also reaps the orphans that come to PID 1.
  void reap();
  bool none_left() const { return running_.empty(); }

 private:
  struct Running {
    Orders orders;
    std::uint64_t started;
    std::string input;  // the pipe that the server reads, which tells it from what it has started
    OnEnd on_end;
  };

  Child launch(Orders orders, const Fd& lock, OnEnd on_end);
  void spare_present_children();
  void end_tree_of(const Running& killed);

  std::map<pid_t, Running> running_;
  std::set<pid_t> spared_;  // children that are no keeper's remains: inherited, or kept on purpose
};

// The bytes in a pipe that its reader has not taken yet.
std::size_t unread_bytes(int pipe);

}  // namespace os
