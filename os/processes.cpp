#include "os/processes.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>
#include <iterator>
#include <sstream>

#include "os/files.hpp"

namespace os {
namespace {

namespace fs = std::filesystem;

std::uint64_t ticks_per_second() { return static_cast<std::uint64_t>(::sysconf(_SC_CLK_TCK)); }

// Processes come and go while these are read, so an error is just an absence.
std::string link_target(const Path& link) {
  std::error_code ignored;
  return fs::read_symlink(link, ignored).string();
}

std::vector<Path> entries_of(const Path& folder) {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator each{folder, error}; !error && each != fs::directory_iterator{};
       each.increment(error)) {
    entries.push_back(each->path());
  }
  return entries;
}

}  // namespace

std::chrono::seconds Process::age() const {
  timespec now{};
  ::clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds{now.tv_sec - static_cast<time_t>(started / ticks_per_second())};
}

std::optional<Process> read_process(pid_t id) try {
  // The name stands in parentheses and may hold any character. proc(5) numbers the rest from 3.
  const auto stat = read_file(fmt::format("/proc/{}/stat", id));
  const auto open = stat.find('(');
  const auto close = stat.rfind(')');
  std::istringstream rest{stat.substr(close + 1)};
  const std::vector<std::string> fields{std::istream_iterator<std::string>{rest}, {}};
  const auto field = [&](std::size_t number) { return std::stoull(fields.at(number - 3)); };
  return Process{
      .id = id,
      .parent = static_cast<pid_t>(field(4)),
      .name = stat.substr(open + 1, close - open - 1),
      // A process whose first thread has ended shows as one too, while its other threads run.
      .zombie = fields.at(0) == "Z" && field(20) <= 1,
      .started = field(22),
      .cpu_seconds = static_cast<double>(field(14) + field(15) + field(16) + field(17)) /
                     static_cast<double>(ticks_per_second()),
      .resident_bytes = field(24) * static_cast<std::uint64_t>(::getpagesize()),
  };
} catch (const std::exception&) {
  return std::nullopt;
}

std::string short_command(pid_t id) {
  std::ifstream words{fmt::format("/proc/{}/cmdline", id)};
  std::string program;
  std::string first;
  std::getline(words, program, '\0');
  std::getline(words, first, '\0');
  return first.empty() || first.starts_with('-') ? program : program + ' ' + first;
}

std::string open_file(pid_t id, int descriptor) {
  return link_target(fmt::format("/proc/{}/fd/{}", id, descriptor));
}

std::vector<std::string> open_files(pid_t id) {
  std::vector<std::string> files;
  for (const auto& link : entries_of(fmt::format("/proc/{}/fd", id))) files.push_back(link_target(link));
  return files;
}

ProcessTable::ProcessTable() {
  if (link_target("/proc/self") != std::to_string(::getpid())) return;
  for (const auto& entry : entries_of("/proc")) {
    const auto name = entry.filename().string();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    if (auto process = read_process(std::stoi(name))) by_parent_.emplace(process->parent, *process);
  }
}

std::vector<Process> ProcessTable::all() const {
  std::vector<Process> all;
  all.reserve(by_parent_.size());
  for (const auto& [parent, process] : by_parent_) all.push_back(process);
  return all;
}

std::vector<Process> ProcessTable::children_of(pid_t parent) const {
  std::vector<Process> children;
  for (auto [each, end] = by_parent_.equal_range(parent); each != end; ++each)
    children.push_back(each->second);
  return children;
}

std::vector<Process> ProcessTable::descendants_of(pid_t root) const {
  auto tree = children_of(root);
  // An id that is reused during the reading could make a cycle, hence the second bound.
  for (std::size_t next = 0; next < tree.size() && next < by_parent_.size(); ++next) {
    for (auto& child : children_of(tree[next].id)) tree.push_back(std::move(child));
  }
  return tree;
}

void signal_process(pid_t id, int signal) {
  if (id > 1) ::kill(id, signal);
}

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) {
    return fmt::format("was killed by signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
  }
  return fmt::format("exited with status {}", WEXITSTATUS(status));
}

}  // namespace os
