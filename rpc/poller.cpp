#include "rpc/poller.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>

namespace rpc {

using Descriptor = boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type>;

struct Poller::Waiter {
  Descriptor descriptor;
};

Poller::Poller(Loop& loop)
    : loop_{loop},
      waiter_{new Waiter{Descriptor{loop.context().get_executor(), set_.descriptor().release()}}} {}

Poller::~Poller() = default;

bool Poller::change(int descriptor, os::Interest was, os::Interest now, Target& target) {
  if (!set_.change(descriptor, was, now, &target) && !was) return false;
  members_ = members_ + (now ? 1 : 0) - (was ? 1 : 0);
  // So that the loop ends when there is nothing left to wait for.
  if (members_ == 0) waiter_->descriptor.cancel();
  wait();
  return true;
}

void Poller::wait() {
  if (members_ == 0 || std::exchange(is_waiting_, true)) return;
  waiter_->descriptor.async_wait(Descriptor::wait_read, [this](boost::system::error_code /*cancelled*/) {
    is_end_coming_ = true;
    set_.for_each_ready(
        [](void* target, os::Interest ready) { static_cast<Target*>(target)->on_ready(ready); });
    end_turn();
    is_waiting_ = false;
    wait();
  });
}

void Poller::soon(std::shared_ptr<Target> target) {
  due_.push_back(std::move(target));
  request_end_of_turn();
}

void Poller::keep(std::shared_ptr<void> object) {
  kept_.push_back(std::move(object));
  request_end_of_turn();
}

void Poller::request_end_of_turn() {
  if (!std::exchange(is_end_coming_, true)) loop_.post([this] { end_turn(); });
}

// What these ask for in their turn waits for the next, so that a plain file cannot hog the loop.
void Poller::end_turn() {
  due_.swap(being_served_);
  for (const auto& target : being_served_) target->on_ready({});
  being_served_.clear();
  kept_.swap(being_freed_);
  being_freed_.clear();
  is_end_coming_ = false;
  if (!due_.empty() || !kept_.empty()) request_end_of_turn();
}

}  // namespace rpc
