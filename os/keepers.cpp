#include "os/keepers.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "os/processes.hpp"

namespace os {
namespace {

struct Pipe {
  Fd reader;
  Fd writer;
};

Pipe make_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
  return {Fd{ends[0]}, Fd{ends[1]}};
}

Fd file_holding(std::string_view bytes) {
  Fd file{checked(::memfd_create("orders", MFD_CLOEXEC), "memfd_create")};
  write_all(file, bytes);
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

double seconds(const timeval& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

bool has_children() {
  siginfo_t ignored{};
  return ::waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

Keepers::Keepers() {
  checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
  spare_present_children();
}

Child Keepers::start(Command command, bool keep_descendants, const Fd& lock, OnEnd on_end) {
  auto container = track_container(command);
  return launch({.command = std::move(command),
                 .keep_descendants = keep_descendants,
                 .descriptor_limit = inherited_descriptor_limit(),
                 .container = std::move(container)},
                lock, std::move(on_end));
}

Child Keepers::launch(Orders orders, const Fd& lock, OnEnd on_end) {
  auto input = make_pipe();
  auto output = make_pipe();
  auto errors = make_pipe();
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "socketpair");
  Fd lifeline{ends[0]};
  const Fd keepers_end{ends[1]};
  const auto orders_file = file_holding(encode(orders));

  static_assert(lifeline_descriptor == 3 && orders_descriptor == 4);
  std::vector descriptors{input.reader.get(), output.writer.get(), errors.writer.get(), keepers_end.get(),
                          orders_file.get()};
  if (lock) descriptors.push_back(lock.get());
  const pid_t keeper = spawn({"/proc/self/exe", {std::string{keeper_name}}, environment(), "/"}, descriptors);

  running_.emplace(keeper, Running{std::move(orders), read_process(keeper).value_or(Process{}).started,
                                   open_file(::getpid(), input.reader.get()), std::move(on_end)});
  return {keeper, std::move(input.writer), std::move(output.reader), std::move(errors.reader),
          std::move(lifeline)};
}

void Keepers::reap() {
  int status = 0;
  rusage usage{};
  for (pid_t id = 0; (id = ::wait4(-1, &status, WNOHANG, &usage)) > 0;) {
    spared_.erase(id);
    auto ended = running_.extract(id);
    if (!ended) continue;
    const auto& keeper = ended.mapped();
    if (status != 0) end_tree_of(keeper);
    if (keeper.orders.keep_descendants) spare_present_children();
    if (keeper.on_end) keeper.on_end(seconds(usage.ru_utime) + seconds(usage.ru_stime));
  }
}

void Keepers::spare_present_children() {
  if (!has_children()) return;
  for (const auto& child : ProcessTable{}.children_of(::getpid())) spared_.insert(child.id);
}

// What a killed keeper leaves behind comes to this process.
void Keepers::end_tree_of(const Running& killed) {
  // A process may fork between being listed and being killed, but not after.
  std::set<pid_t> signalled;
  for (std::size_t before = 1; before != signalled.size();) {
    before = signalled.size();
    const ProcessTable table;
    for (const auto& orphan : table.children_of(::getpid())) {
      if (running_.contains(orphan.id) || spared_.contains(orphan.id) || orphan.started < killed.started)
        continue;
      auto tree = table.descendants_of(orphan.id);
      tree.push_back(orphan);
      for (const auto& process : tree) {
        if (killed.orders.keep_descendants && open_file(process.id, STDIN_FILENO) != killed.input) continue;
        if (signalled.insert(process.id).second) signal_process(process.id, SIGKILL);
      }
    }
    if (signalled.empty()) break;
  }

  if (!killed.orders.container || killed.orders.only_clean_up) return;
  auto orders = killed.orders;
  orders.only_clean_up = true;
  try {
    launch(std::move(orders), {}, {});
  } catch (const std::system_error& error) {
    write_to_stderr(std::string{"mcp-gateway: cannot remove a container: "} + error.what() + '\n');
  }
}

std::size_t unread_bytes(int pipe) {
  int count = 0;
  ::ioctl(pipe, FIONREAD, &count);
  return static_cast<std::size_t>(count);
}

}  // namespace os
