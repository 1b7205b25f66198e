#include "os/files.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>

#include "os/self.hpp"

namespace os {
namespace {

namespace fs = std::filesystem;

// The XDG specification has a relative value ignored.
Path xdg_folder(const char* name, const Path& under_home) {
  const Path set = variable(name).value_or("");
  return set.is_absolute() ? set : home_folder() / under_home;
}

void replace_by_draft(const Path& file, std::string_view content, const auto& finish_draft) {
  auto draft = (file.parent_path() / ("." + file.filename().string() + ".XXXXXX")).string();
  try {
    const Fd out{checked(::mkostemp(draft.data(), O_CLOEXEC), "create")};
    write_all(out, content);
    finish_draft(draft, out);
    fs::rename(draft, file);
  } catch (const std::system_error& error) {
    ::unlink(draft.c_str());
    throw std::system_error{error.code(), "cannot write " + file.string()};
  }
}

}  // namespace

Path home_folder() {
  if (auto home = variable("HOME"); home && !home->empty()) return *home;
  const auto* user = ::getpwuid(::geteuid());
  return user != nullptr ? user->pw_dir : "/";
}

Path config_home() { return xdg_folder("XDG_CONFIG_HOME", ".config"); }

Path state_folder() { return xdg_folder("XDG_STATE_HOME", ".local/state") / "mcp-gateway"; }

Path runtime_folder() {
  auto folder = state_folder() / "run";
  make_private_folders(folder);
  return folder;
}

bool is_inside(const Path& folder, const Path& outer) {
  std::error_code ignored;
  const auto relative = folder.lexically_relative(fs::weakly_canonical(outer, ignored));
  return !relative.empty() && *relative.begin() != "..";
}

void make_private_folders(const Path& folder) {
  if (folder.empty() || fs::is_directory(folder)) return;
  make_private_folders(folder.parent_path());
  if (::mkdir(folder.c_str(), S_IRWXU) < 0 && errno != EEXIST) checked(-1, "cannot make " + folder.string());
}

std::string read_to_end(const Fd& file) {
  std::string content;
  std::array<char, 16384> block;
  while (const auto count =
             checked(TEMP_FAILURE_RETRY(::read(file.get(), block.data(), block.size())), "read")) {
    content.append(block.data(), static_cast<std::size_t>(count));
  }
  return content;
}

std::string read_file(const Path& file) {
  try {
    return read_to_end(Fd{checked(::open(file.c_str(), O_RDONLY | O_CLOEXEC), "open")});
  } catch (const std::system_error& error) {
    throw std::system_error{error.code(), "cannot read " + file.string()};
  }
}

void write_all(const Fd& file, std::string_view bytes) {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        checked(TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size())), "write"));
  }
}

void replace_file(const Path& file, std::string_view content, Readers of_new_file) {
  const auto target = fs::weakly_canonical(file);
  make_private_folders(target.parent_path());
  replace_by_draft(target, content, [&](const Path& draft, const Fd& out) {
    if (of_new_file == Readers::everyone)
      fs::permissions(draft, fs::perms::group_read | fs::perms::others_read, fs::perm_options::add);
    if (fs::exists(target)) fs::permissions(draft, fs::status(target).permissions());
    checked(::fsync(out.get()), "fsync");
  });
}

void replace_file_lightly(const Path& file, std::string_view content) {
  replace_by_draft(file, content, [](const Path& /*draft*/, const Fd& /*out*/) {});
}

void AppendedFile::append(std::string& bytes) {
  if (path_.empty()) {
    write_to_stderr(std::exchange(bytes, {}));
    return;
  }
  const auto what = "cannot write " + path_.string();
  struct stat named{};
  struct stat opened{};
  if (::stat(path_.c_str(), &named) < 0 || ::fstat(file_.get(), &opened) < 0 ||
      named.st_ino != opened.st_ino || named.st_dev != opened.st_dev) {
    // Without O_NONBLOCK, opening a FIFO that nobody reads would hang.
    file_ = Fd{checked(
        ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR),
        what)};
    ::fcntl(file_.get(), F_SETFL, O_APPEND);
  }
  while (!bytes.empty())
    bytes.erase(0, checked(TEMP_FAILURE_RETRY(::write(file_.get(), bytes.data(), bytes.size())), what));
}

Fd try_lock(const Path& file) {
  Fd lock{checked(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR),
                  "cannot open " + file.string())};
  return ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Fd{};
}

Fd wait_for_lock(const Path& existing) {
  Fd lock{::open(existing.c_str(), O_RDONLY | O_CLOEXEC)};
  if (lock) checked(TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX)), "cannot lock " + existing.string());
  return lock;
}

}  // namespace os
