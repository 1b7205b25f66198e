#include "os/readiness.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include <array>

namespace os {

ReadinessSet::ReadinessSet() : set_{checked(::epoll_create1(EPOLL_CLOEXEC), "epoll")} {}

Fd ReadinessSet::descriptor() const { return Fd{checked(::fcntl(set_.get(), F_DUPFD_CLOEXEC, 0), "dup")}; }

bool ReadinessSet::change(int descriptor, Interest was, Interest now, void* owner) {
  // Hang-ups are reported whatever is asked for, so one that wants nothing must leave the set.
  epoll_event event{(now.readable ? EPOLLIN : 0U) | (now.writable ? EPOLLOUT : 0U), {owner}};
  return ::epoll_ctl(set_.get(),
                     !was  ? EPOLL_CTL_ADD
                     : now ? EPOLL_CTL_MOD
                           : EPOLL_CTL_DEL,
                     descriptor, &event) == 0;
}

void ReadinessSet::for_each_ready(const std::function<void(void*, Interest)>& visit) const {
  std::array<epoll_event, 128> events;
  const int count = ::epoll_wait(set_.get(), events.data(), events.size(), 0);
  for (int index = 0; index < count; ++index) {
    const auto& event = events[index];
    visit(event.data.ptr, {(event.events & ~EPOLLOUT) != 0, (event.events & ~EPOLLIN) != 0});
  }
}

bool is_socket(int descriptor) {
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode);
}

void set_non_blocking(int descriptor) {
  ::fcntl(descriptor, F_SETFL, ::fcntl(descriptor, F_GETFL) | O_NONBLOCK);
}

}  // namespace os
