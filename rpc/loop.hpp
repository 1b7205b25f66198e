// The event loop. One thread runs it, so nothing that it calls needs a lock.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace boost::asio {
class io_context;
}

namespace rpc {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;
using Task = std::function<void()>;

inline constexpr TimePoint never = TimePoint::max();

// Up to a few milliseconds behind, at a fifth of the cost.
TimePoint roughly_now();

class Poller;

class Loop {
 public:
  Loop();
  ~Loop();

  // Returns after stop(), or when there is nothing left to wait for.
  void run();
  void run_while(const std::function<bool()>& condition);
  void stop();
  // Runs what has been posted, and so destroys what has been retired.
  void settle();

  // Runs the task once the present handler has returned.
  void post(Task task);

  // Destroys an object whose own code may still be on the stack.
  void retire(std::shared_ptr<void> object);

  // Runs `work` on a thread of its own, so that one slow job delays no other, then `then` on the loop.
  // The work must own all that it touches, and must not throw.
  void offload(Task work, Task then);

  void on_signal(int signal, Task task);

  // Gives spare memory back to the system within a second.
  void tidy_soon();

  boost::asio::io_context& context();
  Poller& poller();

  // When the bytes that are being handled were read.
  TimePoint read_at;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Putting a timer off or cancelling it makes no system call, at the price of one idle wake-up.
class Timer {
 public:
  Timer(Loop& loop, Task task);
  ~Timer();
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void at(TimePoint due);
  void in(Duration delay) { at(Clock::now() + delay); }
  void no_later_than(TimePoint due) {
    if (due < due_) at(due);
  }
  void cancel() { due_ = never; }
  bool is_set() const { return due_ != never; }

 private:
  struct State;
  std::shared_ptr<State> state_;
  TimePoint due_ = never;
};

// Makes callbacks that do nothing once their owner is gone.
class Guard {
 public:
  template <class Callback>
  auto operator()(Callback callback) const {
    return [alive = std::weak_ptr{alive_}, callback = std::move(callback)](auto&&... arguments) mutable {
      if (!alive.expired()) callback(std::forward<decltype(arguments)>(arguments)...);
    };
  }
  // Silences the callbacks made so far.
  void renew() { alive_ = std::make_shared<bool>(); }

 private:
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace rpc
