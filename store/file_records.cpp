// Records as folders with a file for each text. A folder's time of change lies ahead, at the record's end.
#include <utility>

#include "rpc/crypto.hpp"
#include "rpc/work_queue.hpp"
#include "store/records.hpp"

namespace store {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using FileClock = fs::file_time_type::clock;

constexpr auto time_between_sweeps = 10min;

std::string file_name(const std::string& name) { return rpc::to_hex(rpc::sha256(name).substr(0, 16)); }

rpc::Duration time_left(const os::Path& record) {
  std::error_code absent;
  const auto end = fs::last_write_time(record, absent);
  return absent ? rpc::Duration{} : std::max<rpc::Duration>(end - FileClock::now(), {});
}

// Another gateway may be in the middle of a write, which sets a folder's time to the present.
void sweep(const os::Path& folder) {
  std::error_code ignored;
  for (const auto& record : fs::directory_iterator{folder, ignored}) {
    if (record.last_write_time(ignored) < FileClock::now() - 1min) fs::remove_all(record, ignored);
  }
}

std::vector<std::string> read_texts(const os::Path& record) try {
  std::vector<std::string> texts;
  if (time_left(record) == 0s) return texts;
  for (const auto& file : fs::directory_iterator{record}) {
    if (!file.path().filename().native().starts_with('.')) texts.push_back(os::read_file(file));
  }
  return texts;
} catch (const std::system_error&) {
  return {};
}

rpc::Duration write_texts(const os::Path& record, const Records::Texts& changes, rpc::Duration lifetime) {
  const auto had_left = time_left(record);
  if (had_left == 0s && changes.empty()) return had_left;
  os::make_private_folders(record);
  for (const auto& [name, text] : changes) {
    if (text.empty()) {
      fs::remove(record / file_name(name));
    } else {
      os::replace_file_lightly(record / file_name(name), text);
    }
  }
  if (!changes.empty() || lifetime > had_left)
    fs::last_write_time(record, FileClock::now() + std::max(had_left, lifetime));
  return had_left;
}

class FileRecords final : public Records {
 public:
  FileRecords(rpc::Loop& loop, os::Path folder, std::function<void(const std::string&)> on_error)
      : folder_{std::move(folder)}, on_error_{std::move(on_error)}, disk_{loop} {}

  void read(const std::string& record, OnRead on_read) override {
    const auto texts = std::make_shared<std::vector<std::string>>();
    disk_.add([texts, path = path_of(record)] { *texts = read_texts(path); },
              [texts, on_read = std::move(on_read)] { on_read(*texts); });
  }

  void write(const std::string& record, const Texts& changes, rpc::Duration lifetime,
             OnWritten on_written) override {
    struct Outcome {
      std::optional<rpc::Duration> had_left;
      std::string error;
    };
    const auto outcome = std::make_shared<Outcome>();
    const bool is_sweep_due = rpc::Clock::now() >= next_sweep_;
    if (is_sweep_due) next_sweep_ = rpc::Clock::now() + time_between_sweeps;
    disk_.add(
        [=, path = path_of(record)] {
          try {
            outcome->had_left = write_texts(path, changes, lifetime);
            if (is_sweep_due) sweep(path.parent_path());
          } catch (const std::system_error& error) {
            outcome->error = error.what();
          }
        },
        [this, outcome, on_written = std::move(on_written)] {
          if (!outcome->error.empty() && on_error_) std::exchange(on_error_, nullptr)(outcome->error);
          on_written(outcome->had_left);
        });
  }

  void remove(const std::string& record, rpc::Task then) override {
    disk_.add(
        [path = path_of(record)] {
          std::error_code ignored;
          fs::remove_all(path, ignored);
        },
        std::move(then));
  }

 private:
  os::Path path_of(const std::string& record) const { return folder_ / file_name(record); }

  os::Path folder_;
  std::function<void(const std::string&)> on_error_;
  rpc::TimePoint next_sweep_;
  rpc::WorkQueue disk_;
};

}  // namespace

std::unique_ptr<Records> records_in_files(rpc::Loop& loop, os::Path folder,
                                          std::function<void(const std::string&)> on_error) {
  return std::make_unique<FileRecords>(loop, std::move(folder), std::move(on_error));
}

}  // namespace store
