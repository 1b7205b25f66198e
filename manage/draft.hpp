// Changes to several files, held in memory until all of them are known to be good.
#pragma once

#include <list>
#include <map>
#include <optional>

#include "manage/document.hpp"

namespace manage {

class Draft {
 public:
  struct File {
    std::optional<std::string> before;  // nothing if there is no such file
    Document now;
    bool is_deleted = false;
  };

  // A file that does not exist is empty. Throws config::Error.
  Document& open(const os::Path& file);
  void remove(const os::Path& file);
  // For the owner only, and never shown.
  void put_secret(const os::Path& file, std::string text) { secrets_[file] = std::move(text); }

  // Its change is to come after all others.
  void put_last(const os::Path& file);

  // In the order of their opening.
  std::vector<const File*> changes() const;
  // The lines that change, without their secrets.
  void show() const;
  // Throws, having written nothing, if another program has changed one of the files since it was opened.
  void write() const;

 private:
  File& find(const os::Path& file);

  std::list<File> files_;
  std::map<os::Path, std::string> secrets_;
};

std::optional<std::string> read_if_there(const os::Path& file);

}  // namespace manage
