#include "metrics/log.hpp"

#include <spdlog/details/null_mutex.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <set>

#include "os/self.hpp"
#include "protocol/json.hpp"

namespace logging {
namespace {

using namespace std::chrono_literals;

constexpr const char* text_pattern = "%Y-%m-%dT%H:%M:%S.%eZ %l %v";
constexpr const char* json_pattern = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l",%v})";

// spdlog's own asynchronous logger wakes while idle, and cannot end while stderr is full.
class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  StderrSink() {
    os::start_thread([this] {
      os::stop_sharing_descriptors();
      write_forever();
    });
  }

 private:
  static constexpr std::size_t most_queued = 1 << 20;

  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    const std::lock_guard lock{queue_mutex_};
    if (queued_.size() < most_queued) {
      queued_.append(line.data(), line.size());
    } else {
      ++dropped_;
    }
    changed_.notify_all();
  }

  void flush_() override {
    std::unique_lock lock{queue_mutex_};
    changed_.wait_for(lock, 500ms, [this] { return queued_.empty() && !writing_; });
  }

  [[noreturn]] void write_forever() {
    std::unique_lock lock{queue_mutex_};
    for (;;) {
      changed_.wait(lock, [this] { return !queued_.empty(); });
      auto batch = std::exchange(queued_, {});
      if (dropped_ > 0) {
        const auto words =
            fmt::format("{} lines were dropped: stderr was not read fast enough", std::exchange(dropped_, 0));
        batch +=
            batch.starts_with('{') ? fmt::format(R"({{"level":"warning","message":"{}"}})", words) : words;
        batch += '\n';
      }
      writing_ = true;
      lock.unlock();
      os::write_to_stderr(batch);
      lock.lock();
      writing_ = false;
      changed_.notify_all();
    }
  }

  std::mutex queue_mutex_;
  std::condition_variable changed_;
  std::string queued_;
  std::size_t dropped_ = 0;
  bool writing_ = false;
};

// The longest first, so that no part of one is left where a shorter one lies inside it.
struct LongerFirst {
  bool operator()(const std::string& left, const std::string& right) const {
    return left.size() != right.size() ? left.size() > right.size() : left < right;
  }
};

Level least_level = Level::info;
bool writes_json = false;
std::set<std::string, LongerFirst> hidden;

// Never destroyed: its thread may be stuck in a write when the program ends.
spdlog::logger& logger() {
  static auto* const made = [] {
    auto* logger = new spdlog::logger{"", std::make_shared<StderrSink>()};
    logger->set_pattern(text_pattern, spdlog::pattern_time_type::utc);
    logger->set_level(spdlog::level::debug);
    return logger;
  }();
  return *made;
}

}  // namespace

void set_level(Level level) { least_level = level; }

void set_json(bool json) {
  if (std::exchange(writes_json, json) != json)
    logger().set_pattern(json ? json_pattern : text_pattern, spdlog::pattern_time_type::utc);
}

bool is_enabled(Level level) { return level >= least_level; }
void hide(const std::vector<std::string>& secrets) { hidden.insert(secrets.begin(), secrets.end()); }

void hide_token(const void* holder, const std::string& token) {
  constexpr std::size_t shortest = 8;
  static std::map<const void*, std::pair<std::string, std::string>> latest;
  auto& [former, present] = latest[holder];
  hidden.erase(std::exchange(former, std::exchange(present, token)));
  if (token.size() >= shortest) hidden.insert(token);
}

std::string without_secrets(std::string text) {
  constexpr std::size_t telling_start = 4;
  for (const std::string_view secret : hidden) {
    const auto start = secret.substr(0, telling_start);
    for (auto at = text.find(start); at != std::string::npos; at = text.find(start, at + 1)) {
      const std::string_view rest{text.begin() + static_cast<std::ptrdiff_t>(at), text.end()};
      const std::size_t length = std::ranges::mismatch(secret, rest).in1 - secret.begin();
      // A text that was cut short may end in the start of one.
      if (length == secret.size() || rest.substr(length).starts_with("...")) text.replace(at, length, "***");
    }
  }
  return text;
}

std::string printable(std::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  unsigned char previous = 0;
  for (const unsigned char byte : text) {
    const bool is_c1_control = previous == 0xC2 && byte >= 0x80 && byte <= 0x9F;
    if (is_c1_control) shown.pop_back();
    if ((byte < ' ' && byte != '\t') || byte == 0x7F || is_c1_control) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += static_cast<char>(byte);
    }
    previous = byte;
  }
  return shown;
}

void write(Level level, std::string text, std::string_view trace_id) {
  if (!is_enabled(level)) return;
  constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                              spdlog::level::err};
  text = without_secrets(std::move(text));
  auto line = writes_json ? R"("message":)" + protocol::quote(text) : printable(text);
  if (writes_json && !trace_id.empty()) line += fmt::format(R"(,"trace_id":"{}")", trace_id);
  logger().log(levels.at(static_cast<std::size_t>(level)), line);
}

void flush() { logger().flush(); }

}  // namespace logging
