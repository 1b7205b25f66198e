// Jobs that may block, done one after another off the loop. However many wait, they take one thread.
#pragma once

#include <utility>
#include <vector>

#include "rpc/loop.hpp"

namespace rpc {

class WorkQueue {
 public:
  explicit WorkQueue(Loop& loop) : loop_{loop} {}

  // As for Loop::offload().
  void add(Task work, Task then) {
    work_.push_back(std::move(work));
    then_.push_back(std::move(then));
    if (!is_working_) start_batch();
  }

 private:
  static Task all_of(std::vector<Task>& tasks) {
    return [batch = std::exchange(tasks, {})] {
      for (const auto& task : batch) task();
    };
  }

  void start_batch() {
    is_working_ = !work_.empty();
    if (!is_working_) return;
    loop_.offload(all_of(work_), guard_([this, then = all_of(then_)] {
                    start_batch();
                    then();
                  }));
  }

  Loop& loop_;
  std::vector<Task> work_;
  std::vector<Task> then_;
  bool is_working_ = false;
  Guard guard_;
};

}  // namespace rpc
