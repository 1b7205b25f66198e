// Files that save time at the next start, and that nothing depends on.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "os/files.hpp"
#include "rpc/loop.hpp"

namespace store {

// Keys may hold secrets, since only their digests are stored. A cache that cannot be read or written is
// an empty one, and the reader must be ready for content that is corrupt.
class Cache {
 public:
  Cache(rpc::Loop& loop, os::Path folder) : loop_{loop}, folder_{std::move(folder)} {}
  // Writes what is still waiting.
  ~Cache();

  std::optional<std::string> read(const std::string& key) const;
  // Off the loop. Entries that nothing has used for 90 days are removed at the first write.
  void write(const std::string& key, std::string content);

 private:
  using Batch = std::map<os::Path, std::string>;

  os::Path file_for(const std::string& key) const;
  void write_batch();

  rpc::Loop& loop_;
  os::Path folder_;
  Batch waiting_;
  bool writing_ = false;
  bool has_swept_ = false;
  rpc::Guard guard_;
};

}  // namespace store
