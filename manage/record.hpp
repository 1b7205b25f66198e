// What `install` has done to an app's files, kept so that `uninstall` can undo it.
#pragma once

#include "manage/entries.hpp"

namespace manage {

// Each step is one file before and after one install. The copies are the backups.
class Record {
 public:
  // Throws config::Error for a record that this version cannot read.
  explicit Record(const App& app);

  const os::Path& folder() const { return folder_; }
  bool has_changed(const os::Path& file) const;
  // The entries that `--replace` took out.
  std::vector<Entry> replaced_entries() const;

  // Notes the draft's changes, but for that to the gateway's own config. Comes before they are written.
  void add(const Draft& draft, const os::Path& config_file);
  // Returns what had to be left as it is, since it has been changed again.
  Strings undo(Draft& draft) const;

 private:
  struct Step {
    os::Path file;
    bool existed;
  };

  os::Path copy_path(std::size_t step, std::string_view when) const;
  Document copy(std::size_t step, std::string_view when) const;

  const App& app_;
  os::Path folder_;
  std::vector<Step> steps_;
};

// Undoes every install for the app, in every scope.
void uninstall(const App& app, bool dry_run);

}  // namespace manage
