// Runs a task when files have changed and then stayed as they are for a moment.
#pragma once

#include <optional>
#include <vector>

#include "os/watcher.hpp"
#include "rpc/stream.hpp"

namespace rpc {

class FileWatch final : private Stream::Listener {
 public:
  // `on_error` is told if the system allows no more watches.
  FileWatch(Loop& loop, Duration time_to_settle, Task on_change,
            std::function<void(const std::string&)> on_error);

  // In place of those watched so far.
  void watch(std::vector<os::Path> paths);

 private:
  void on_bytes(std::string_view events) override;
  void on_end(const std::string& /*error*/) override {}

  Loop& loop_;
  Duration time_to_settle_;
  std::function<void(const std::string&)> on_error_;
  std::vector<os::Path> paths_;
  std::optional<os::Watcher> watcher_;
  std::optional<Stream> stream_;
  Timer settled_;
};

}  // namespace rpc
