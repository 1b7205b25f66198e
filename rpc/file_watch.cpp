#include "rpc/file_watch.hpp"

namespace rpc {

FileWatch::FileWatch(Loop& loop, Duration time_to_settle, Task on_change,
                     std::function<void(const std::string&)> on_error)
    : loop_{loop},
      time_to_settle_{time_to_settle},
      on_error_{std::move(on_error)},
      settled_{loop, [this, on_change = std::move(on_change)] {
                 watch(paths_);
                 on_change();
               }} {}

void FileWatch::watch(std::vector<os::Path> paths) try {
  paths_ = std::move(paths);
  // Closing an inotify descriptor waits for the kernel, so one serves for good.
  if (!watcher_) {
    stream_.emplace(loop_, watcher_.emplace().descriptor(), static_cast<Stream::Listener&>(*this));
    stream_->start_reading();
  }
  watcher_->forget_all();
  for (const auto& path : paths_) watcher_->add(path);
} catch (const std::system_error& error) {
  on_error_(error.what());
}

void FileWatch::on_bytes(std::string_view events) {
  if (!watcher_->concerns(events)) return;
  settled_.in(time_to_settle_);
}

}  // namespace rpc
