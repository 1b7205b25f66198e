// Tells when files may have changed, through inotify.
#pragma once

#include <map>
#include <set>
#include <string>

#include "os/files.hpp"

namespace os {

// Editors replace a file, and deployments swap a link, so it is the folders that are watched: the file's
// own, and that of each link on the way to it. After a change the way may be another, so add the paths anew.
class Watcher {
 public:
  // Throws std::system_error.
  Watcher();

  // A folder is watched with all that is under it.
  void add(const Path& path);
  void forget_all() { folders_.clear(); }

  Fd descriptor() const;
  // Whether bytes read from the descriptor tell of anything that was added.
  bool concerns(std::string_view events) const;

 private:
  struct Folder {
    Path path;
    std::set<std::string> names;  // an empty one stands for all
  };

  void watch(const Path& folder, const std::string& name);

  Fd inotify_;
  std::map<int, Folder> folders_;
};

}  // namespace os
