#include "os/keeper.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "os/orders.hpp"
#include "os/processes.hpp"

namespace os {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Together they stay under the three seconds after which nothing may be left.
constexpr auto time_after_end_of_input = 700ms;
constexpr auto time_after_sigterm = 1300ms;
constexpr auto time_to_remove_container = 20s;

class Keeper {
 public:
  explicit Keeper(Orders orders) : orders_{std::move(orders)} {
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    signals_ = Fd{checked(::signalfd(-1, &all, SFD_CLOEXEC), "signalfd")};
    checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "prctl");
  }

  void run() {
    if (!orders_.only_clean_up) start_child();
    // The gateway must see the pipes close when the child's ends do.
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) ::dup2(nothing_.get(), stream);

    while (child_ != 0 && !dismissed_) wait_for_event(std::nullopt);
    wait_until([&] { return child_ == 0; }, time_after_end_of_input);
    end_tree();
    if (orders_.container) remove_container();
  }

 private:
  void start_child() {
    // Programs that use select() break on descriptors above the usual limit.
    rlimit limits{};
    ::getrlimit(RLIMIT_NOFILE, &limits);
    limits.rlim_cur = orders_.descriptor_limit;
    ::setrlimit(RLIMIT_NOFILE, &limits);
    try {
      child_ = spawn(orders_.command, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
    } catch (const std::system_error& error) {
      report("could not be run: " + error.code().message());
    }
  }

  static void report(const std::string& ending) {
    const auto line = ending + '\n';
    ::send(lifeline_descriptor, line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }

  void wait_for_event(std::optional<std::chrono::milliseconds> limit) {
    std::array<pollfd, 2> sources{
        {{signals_.get(), POLLIN, 0}, {dismissed_ ? -1 : lifeline_descriptor, POLLIN, 0}}};
    ::poll(sources.data(), sources.size(), limit ? static_cast<int>(limit->count()) : -1);
    if (sources[1].revents != 0) dismissed_ = true;
    signalfd_siginfo signal{};
    if (sources[0].revents != 0 && ::read(signals_.get(), &signal, sizeof signal) > 0) {
      if (signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGINT) dismissed_ = true;
    }
    reap();
  }

  // Whether any child is left. As a subreaper, a keeper without children has no descendants.
  bool reap() {
    int status = 0;
    for (;;) {
      const pid_t ended = ::waitpid(-1, &status, WNOHANG);
      if (ended <= 0) return ended == 0;
      if (ended != child_) continue;
      child_ = 0;
      report(describe_exit(status));
    }
  }

  template <class Condition>
  bool wait_until(Condition done, std::chrono::milliseconds limit) {
    const auto deadline = Clock::now() + limit;
    while (!done()) {
      const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
      if (left <= 0ms) return false;
      wait_for_event(left);
    }
    return true;
  }

  // With keep_descendants, the server is what reads the gateway's pipe: the child, and what it wraps.
  std::vector<pid_t> targets() {
    std::vector<pid_t> targets;
    if (!reap()) return targets;
    if (child_ != 0) targets.push_back(child_);
    for (const auto& process : ProcessTable{}.descendants_of(::getpid())) {
      const bool spared = orders_.keep_descendants && open_file(process.id, STDIN_FILENO) != input_;
      if (!spared && !process.zombie && process.id != child_) targets.push_back(process.id);
    }
    return targets;
  }

  void end_tree() {
    for (const pid_t target : targets()) {
      signal_process(target, SIGTERM);
      signal_process(target, SIGCONT);
    }
    wait_until([&] { return targets().empty(); }, time_after_sigterm);
    // A process may fork between being listed and being killed. One that belongs to another user, or
    // sleeps in the kernel, may never go.
    constexpr int most_rounds = 250;
    for (int round = 0; round < most_rounds; ++round) {
      const auto left = targets();
      if (left.empty()) break;
      for (const pid_t target : left) signal_process(target, SIGKILL);
      wait_for_event(20ms);
    }
    reap();
  }

  void remove_container() {
    if (const auto removal = removal_of(*orders_.container, orders_.command)) {
      child_ = spawn(*removal, {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO});
      wait_until([&] { return child_ == 0; }, time_to_remove_container);
      end_tree();
    }
    forget_container(*orders_.container);
  }

  Orders orders_;
  std::string input_ = open_file(::getpid(), STDIN_FILENO);
  Fd nothing_{::open("/dev/null", O_RDWR | O_CLOEXEC)};
  Fd signals_;
  pid_t child_ = 0;  // 0 once it has been reaped
  bool dismissed_ = false;
};

}  // namespace

int run_keeper() {
  ::prctl(PR_SET_NAME, std::string{keeper_name}.c_str());
  Keeper{decode_orders(read_to_end(Fd{orders_descriptor}))}.run();
  return 0;
}

}  // namespace os
