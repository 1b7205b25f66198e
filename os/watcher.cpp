#include "os/watcher.hpp"

#include <fcntl.h>
#include <sys/inotify.h>

#include <cstring>
#include <deque>

namespace os {
namespace {

namespace fs = std::filesystem;

constexpr int most_links = 40;
constexpr std::size_t most_folders = 10'000;

}  // namespace

Watcher::Watcher() : inotify_{checked(::inotify_init1(IN_CLOEXEC), "inotify")} {}

Fd Watcher::descriptor() const { return Fd{checked(::fcntl(inotify_.get(), F_DUPFD_CLOEXEC, 0), "dup")}; }

void Watcher::watch(const Path& folder, const std::string& name) {
  // Not IN_MODIFY: a file that is still being written is no news yet.
  const int id =
      ::inotify_add_watch(inotify_.get(), folder.c_str(),
                          IN_CLOSE_WRITE | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF);
  if (id < 0 && errno == ENOSPC) checked(id, "inotify");
  if (id < 0) return;
  folders_[id].path = folder;
  folders_[id].names.insert(name);
}

void Watcher::add(const Path& path) {
  std::error_code absent;
  std::deque<Path> rest{path.begin(), path.end()};
  Path reached;
  for (int links = 0; !rest.empty() && links < most_links;) {
    const auto step = rest.front();
    rest.pop_front();
    const auto next = (reached / step).lexically_normal();
    const auto status = fs::symlink_status(next, absent);
    if (fs::is_symlink(status) || !fs::exists(status) || rest.empty()) watch(reached, step);
    if (!fs::exists(status)) return;
    if (fs::is_symlink(status)) {
      const auto target = fs::read_symlink(next, absent);
      rest.insert(rest.begin(), target.begin(), target.end());
      ++links;
    } else {
      reached = next;
    }
  }

  if (!fs::is_directory(reached, absent)) return;
  watch(reached, "");
  for (fs::recursive_directory_iterator each{reached, fs::directory_options::skip_permission_denied, absent};
       !absent && each != fs::recursive_directory_iterator{} && folders_.size() < most_folders;
       each.increment(absent)) {
    const auto name = each->path().filename();
    // These change when the server merely runs, or hold more than can be watched.
    if (name == ".git" || name == "node_modules" || name == "__pycache__") {
      each.disable_recursion_pending();
    } else if (each->is_directory(absent)) {
      watch(each->path(), "");
    }
  }
}

bool Watcher::concerns(std::string_view events) const {
  for (inotify_event event{}; events.size() >= sizeof event; events.remove_prefix(sizeof event + event.len)) {
    std::memcpy(&event, events.data(), sizeof event);
    const std::string name = event.len > 0 ? events.data() + sizeof event : "";
    if ((event.mask & IN_Q_OVERFLOW) != 0) return true;
    const auto found = folders_.find(event.wd);
    if (found == folders_.end() || name == "__pycache__") continue;
    const auto& [folder, names] = found->second;
    std::error_code absent;
    const bool is_unfinished =
        (event.mask & IN_CREATE) != 0 && fs::is_regular_file(fs::symlink_status(folder / name, absent));
    if (!is_unfinished && (name.empty() || names.contains(name) || names.contains(""))) return true;
  }
  return false;
}

}  // namespace os
