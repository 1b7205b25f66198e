#include "metrics/audit.hpp"

#include <fmt/chrono.h>
#include <fmt/compile.h>

#include <atomic>
#include <condition_variable>

#include "metrics/log.hpp"
#include "os/self.hpp"
#include "protocol/json.hpp"

namespace metrics {
namespace {

using namespace std::chrono_literals;

constexpr int format_version = 1;
constexpr auto time_to_gather = 25ms;
constexpr std::size_t tolerated_backlog = 16 << 20;
constexpr std::size_t largest_backlog = 256 << 20;

}  // namespace

// It is shared with its thread, which may be stuck in a write when the gateway ends.
class Audit::Writer {
 public:
  explicit Writer(os::Path file) : file_{std::move(file)} {}

  void add(std::string_view line) {
    const std::lock_guard lock{mutex_};
    if (queued_.empty()) changed_.notify_all();
    if (unwritten_ > largest_backlog) return;
    queued_ += line;
    unwritten_ += line.size();
  }

  // The first batch is written by the caller, so that no call comes before it is known to work.
  void write_batch() {
    std::unique_lock lock{mutex_};
    batch_ += queued_;
    queued_.clear();
    lock.unlock();
    const auto before = batch_.size();
    std::string error;
    try {
      file_.append(batch_);
    } catch (const std::system_error& failure) {
      error = failure.what();
    }
    lock.lock();
    unwritten_ -= before - batch_.size();
    error_ = error;
    is_failing_ = !error.empty();
    changed_.notify_all();
  }

  void run() {
    for (std::unique_lock lock{mutex_}; !is_abandoned_; lock.lock()) {
      changed_.wait(lock, [this] { return unwritten_ > 0 || is_abandoned_; });
      changed_.wait_for(lock, time_to_gather, [this] { return is_closing_ && !is_failing_; });
      lock.unlock();
      write_batch();
    }
  }

  // Returns how many bytes could not be written.
  std::size_t close() {
    std::unique_lock lock{mutex_};
    is_closing_ = true;
    changed_.notify_all();
    changed_.wait_for(lock, 2s, [this] { return unwritten_ == 0; });
    is_abandoned_ = true;
    changed_.notify_all();
    return unwritten_;
  }

  std::string trouble() {
    if (!is_failing_ && unwritten_ <= tolerated_backlog) return {};
    const std::lock_guard lock{mutex_};
    return error_.empty() ? "it is 16 MiB behind" : error_;
  }

 private:
  os::AppendedFile file_;
  std::string batch_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string queued_;
  std::string error_;
  std::atomic<std::size_t> unwritten_ = 0;
  std::atomic<bool> is_failing_ = false;
  bool is_closing_ = false;
  bool is_abandoned_ = false;
};

Audit::Audit(const os::Path& file, std::string run)
    : run_{std::move(run)}, writer_{std::make_shared<Writer>(file)} {
  begin_line();
  line_ += fmt::format(R"("event":"start","version":{},"gateway":"{}")", format_version, MCP_GATEWAY_VERSION);
  end_line();
  if (!file.empty()) writer_->write_batch();
  if (const auto why = trouble(); !why.empty())
    logging::error("Calls are refused until the audit log works: {}", why);
  os::start_thread([writer = writer_] { writer->run(); });
}

Audit::~Audit() {
  begin_line();
  line_ += R"("event":"stop")";
  end_line();
  if (const auto lost = writer_->close(); lost > 0) {
    logging::error("The last {} bytes of the audit log, up to line {}, could not be written: {}", lost,
                   sequence_, trouble());
  }
}

std::string Audit::trouble() const { return writer_->trouble(); }

void Audit::begin_line() {
  const auto now =
      std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now().time_since_epoch())
          .count();
  if (std::exchange(second_, now / 1000) != now / 1000)
    second_text_ = fmt::format("{:%FT%T}", fmt::gmtime(second_));
  line_.clear();
  fmt::format_to(std::back_inserter(line_), FMT_COMPILE(R"({{"seq":{},"time":"{}.{:03}Z","run":"{}",)"),
                 ++sequence_, second_text_, now % 1000, run_);
}

void Audit::end_line() {
  line_ += "}\n";
  writer_->add(line_);
  constexpr std::size_t usual_line = 4096;
  if (line_.size() > usual_line) line_ = std::string{};
}

void Audit::write(const Record& record) {
  begin_line();
  const auto out = std::back_inserter(line_);
  const auto add_text = [this](std::string_view key, std::string_view text) {
    line_ += key;
    protocol::append_quoted(line_, text);
  };
  fmt::format_to(out, FMT_COMPILE(R"("event":"call","call":"{}-{}")"), run_, record.call);
  add_text(R"(,"client":)", record.client);
  add_text(R"(,"method":)", record.method);
  add_text(R"(,"server":)", record.server);
  add_text(R"(,"tool":)", record.tool);
  add_text(R"(,"outcome":)", name_of(record.outcome));
  add_text(R"(,"rule":)", record.rule);
  const auto microseconds = std::chrono::floor<std::chrono::microseconds>(record.duration).count();
  fmt::format_to(out, FMT_COMPILE(R"(,"duration_ms":{}.{:03},"request_bytes":{},"reply_bytes":{})"),
                 microseconds / 1000, microseconds % 1000, record.request_bytes, record.reply_bytes);
  if (!record.arguments.empty()) line_.append(R"(,"arguments":)").append(record.arguments);
  end_line();
}

}  // namespace metrics
