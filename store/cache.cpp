#include "store/cache.hpp"

#include "rpc/crypto.hpp"

namespace store {
namespace {

namespace fs = std::filesystem;

void write_files(const os::Path& folder, const std::map<os::Path, std::string>& files, bool sweeps) try {
  os::make_private_folders(folder);
  for (const auto& [file, content] : files) os::replace_file_lightly(file, content);
  if (!sweeps) return;
  const auto oldest = fs::file_time_type::clock::now() - std::chrono::days{90};
  for (const auto& entry : fs::directory_iterator{folder}) {
    if (entry.last_write_time() < oldest) fs::remove(entry);
  }
} catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): a read-only home only costs time
}

}  // namespace

Cache::~Cache() {
  if (!waiting_.empty()) write_files(folder_, waiting_, false);
}

os::Path Cache::file_for(const std::string& key) const {
  return folder_ / (rpc::to_hex(rpc::sha256(key)) + ".json");
}

std::optional<std::string> Cache::read(const std::string& key) const {
  const auto file = file_for(key);
  std::error_code absent;
  if (!fs::is_regular_file(file, absent)) return std::nullopt;
  fs::last_write_time(file, fs::file_time_type::clock::now(), absent);
  try {
    return os::read_file(file);
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

void Cache::write(const std::string& key, std::string content) {
  waiting_[file_for(key)] = std::move(content);
  if (!writing_) write_batch();
}

void Cache::write_batch() {
  writing_ = !waiting_.empty();
  if (!writing_) return;
  loop_.offload([folder = folder_, batch = std::exchange(waiting_, {}),
                 sweeps = !std::exchange(has_swept_, true)] { write_files(folder, batch, sweeps); },
                guard_([this] { write_batch(); }));
}

}  // namespace store
