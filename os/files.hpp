// The gateway's own files: where they are, and how they are read, replaced and locked.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "os/fd.hpp"

namespace os {

using Path = std::filesystem::path;

Path home_folder();
Path config_home();   // $XDG_CONFIG_HOME
Path state_folder();  // for what outlives a boot; not made here

// For locks and sockets; made here, for the owner only. It does not follow $XDG_RUNTIME_DIR, because
// apps pass on different parts of the environment and all of a user's gateways must meet in one place.
Path runtime_folder();

// Or is that folder itself. `folder` must hold no links.
bool is_inside(const Path& folder, const Path& outer);

// These throw std::system_error.
std::string read_file(const Path& file);
std::string read_to_end(const Fd& file);
void write_all(const Fd& file, std::string_view bytes);
void make_private_folders(const Path& folder);

// Readers see the old content or the new, never a part. A link is followed, and a file that exists keeps
// its permissions.
enum class Readers : std::uint8_t { owner, everyone };
void replace_file(const Path& file, std::string_view content, Readers of_new_file = Readers::owner);

// The same without a wait for the disk, for what need not outlast a power cut. The folder must exist.
void replace_file_lightly(const Path& file, std::string_view content);

// A file that only grows, and that is opened anew once it has been moved away for rotation.
class AppendedFile {
 public:
  // An empty path is stderr.
  explicit AppendedFile(Path path) : path_{std::move(path)} {}

  // Takes from `bytes` what it has written. Throws std::system_error.
  void append(std::string& bytes);

 private:
  Path path_;
  Fd file_;
};

// Holds an exclusive lock for as long as any copy of the descriptor is open. Empty if another has it.
Fd try_lock(const Path& file);
// The same for a folder or a file that exists, but it blocks. Empty if there is no such thing.
Fd wait_for_lock(const Path& existing);

}  // namespace os
