#include "os/self.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdlib>
#include <memory>
#include <thread>

namespace os {
namespace {

rlimit descriptor_limits() {
  rlimit limits{};
  ::getrlimit(RLIMIT_NOFILE, &limits);
  return limits;
}

Fd copy_of(int descriptor) { return Fd{checked(::fcntl(descriptor, F_DUPFD_CLOEXEC, 0), "dup")}; }

}  // namespace

Environment environment() {
  Environment all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const auto equals = text.find('=');
    if (equals != std::string_view::npos) all.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return all;
}

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

std::size_t descriptor_limit() { return descriptor_limits().rlim_cur; }

std::size_t inherited_descriptor_limit() {
  static const auto limit = descriptor_limit();
  return limit;
}

void prepare_process() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);

  // With a standard stream closed, the next file opened would take its place.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }

  inherited_descriptor_limit();
  auto limits = descriptor_limits();
  limits.rlim_cur = limits.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limits);

  // Buffers are freed as soon as they are empty. Mapping and faulting in fresh pages for every large
  // message would cost more than forwarding it, so the heap keeps them until trim_heap().
  ::mallopt(M_MMAP_THRESHOLD, 32 << 20);
  ::mallopt(M_TRIM_THRESHOLD, 128 << 20);
  ::mallopt(M_ARENA_MAX, 2);
}

void start_thread(std::function<void()> work) {
  sigset_t all;
  sigset_t former;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &former);
  const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore{
      &former, [](sigset_t* mask) { ::pthread_sigmask(SIG_SETMASK, mask, nullptr); }};
  std::thread{std::move(work)}.detach();
}

void stop_sharing_descriptors() { ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE); }

void set_blocked(int signal, bool blocked) {
  sigset_t one;
  ::sigemptyset(&one);
  ::sigaddset(&one, signal);
  ::pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &one, nullptr);
}

std::chrono::nanoseconds coarse_monotonic_time() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

void trim_heap() { ::malloc_trim(0); }

void write_to_stderr(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto count = ::write(STDERR_FILENO, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{STDERR_FILENO, POLLOUT, 0};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

std::optional<std::size_t> terminal_columns(int stream) {
  winsize size{};
  if (::ioctl(stream, TIOCGWINSZ, &size) < 0) return std::nullopt;
  return size.ws_col > 0 ? size.ws_col : 80;
}

StandardStreams::StandardStreams()
    : flags_{::fcntl(STDIN_FILENO, F_GETFL), ::fcntl(STDOUT_FILENO, F_GETFL)} {}

StandardStreams::~StandardStreams() {
  ::fcntl(STDIN_FILENO, F_SETFL, flags_[0]);
  ::fcntl(STDOUT_FILENO, F_SETFL, flags_[1]);
}

Fd StandardStreams::input() const { return copy_of(STDIN_FILENO); }
Fd StandardStreams::output() const { return copy_of(STDOUT_FILENO); }

}  // namespace os
