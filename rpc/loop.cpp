#include "rpc/loop.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "os/self.hpp"
#include "protocol/walk.hpp"
#include "rpc/poller.hpp"

namespace rpc {
namespace {

namespace asio = boost::asio;
using namespace std::chrono_literals;

// How a thread gets back to the loop, which it may outlive.
struct Mailbox {
  std::mutex mutex;
  std::condition_variable changed;
  asio::io_context* context = nullptr;
  int working = 0;
};

void await_signal(asio::signal_set& signals, Task task) {
  signals.async_wait([&signals, task = std::move(task)](boost::system::error_code error, int /*signal*/) {
    if (error) return;
    await_signal(signals, task);
    task();
  });
}

}  // namespace

TimePoint roughly_now() { return TimePoint{os::coarse_monotonic_time()}; }

struct Loop::State {
  // Other threads only ever post.
  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  std::multimap<int, asio::signal_set> signals;
  std::list<Task> after_work;
  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
  std::unique_ptr<Timer> tidying;
  std::optional<Poller> poller;
};

Loop::Loop() : state_{std::make_unique<State>()} {
  state_->poller.emplace(*this);
  state_->mailbox->context = &state_->context;
  state_->tidying = std::make_unique<Timer>(*this, [] {
    protocol::shrink_parser();
    os::trim_heap();
  });
}

Loop::~Loop() {  // NOLINT(bugprone-exception-escape): Asio throws only if the system is failing
  // Long enough for a file to be written, and not for a name server that does not answer.
  auto& mailbox = *state_->mailbox;
  std::unique_lock lock{mailbox.mutex};
  mailbox.changed.wait_for(lock, 500ms, [&] { return mailbox.working == 0; });
  mailbox.context = nullptr;
  lock.unlock();
  // What was retired may use the loop as it goes.
  state_->tidying.reset();
  // A second SIGTERM must not meet the default action, and spoil a clean exit.
  for (const auto& [signal, set] : state_->signals) os::set_blocked(signal, true);
  state_->signals.clear();
  settle();
}

void Loop::settle() {
  state_->context.restart();
  state_->context.poll();
}

void Loop::run() {
  state_->context.restart();
  state_->context.run();
}

void Loop::run_while(const std::function<bool()>& condition) {
  state_->context.restart();
  while (condition() && state_->context.run_one() > 0) state_->context.poll();
}

void Loop::stop() { state_->context.stop(); }

void Loop::post(Task task) { asio::post(state_->context, std::move(task)); }

void Loop::retire(std::shared_ptr<void> object) {
  if (object) poller().keep(std::move(object));
}

Poller& Loop::poller() { return *state_->poller; }

void Loop::offload(Task work, Task then) {
  const auto entry = state_->after_work.insert(state_->after_work.end(), std::move(then));
  const auto finish = [this, entry] {
    const auto task = std::move(*entry);
    state_->after_work.erase(entry);
    task();
  };
  const std::lock_guard starting{state_->mailbox->mutex};
  os::start_thread([mailbox = state_->mailbox, work = std::move(work), finish]() mutable {
    std::exchange(work, nullptr)();
    const std::lock_guard lock{mailbox->mutex};
    if (mailbox->context != nullptr) asio::post(*mailbox->context, finish);
    --mailbox->working;
    mailbox->changed.notify_all();
  });
  ++state_->mailbox->working;
}

void Loop::on_signal(int signal, Task task) {
  const auto entry = state_->signals.emplace(std::piecewise_construct, std::tuple{signal},
                                             std::forward_as_tuple(state_->context, signal));
  os::set_blocked(signal, false);
  await_signal(entry->second, std::move(task));
}

void Loop::tidy_soon() {
  if (state_->tidying && !state_->tidying->is_set()) state_->tidying->in(1s);
}

asio::io_context& Loop::context() { return state_->context; }

struct Timer::State {
  Timer* owner;
  Task task;
  asio::steady_timer timer;
  TimePoint armed = never;
};

Timer::Timer(Loop& loop, Task task)
    : state_{std::make_shared<State>(State{this, std::move(task), asio::steady_timer{loop.context()}})} {}

Timer::~Timer() {  // NOLINT(bugprone-exception-escape): cancelling cannot fail
  state_->owner = nullptr;
  if (state_->armed != never) state_->timer.cancel();
}

void Timer::at(TimePoint due) {
  due_ = due;
  if (due >= state_->armed) return;
  state_->armed = due;
  state_->timer.expires_at(due);
  state_->timer.async_wait([state = state_](boost::system::error_code error) {
    if (error || state->owner == nullptr) return;
    state->armed = never;
    auto& timer = *state->owner;
    if (timer.due_ > Clock::now()) {
      timer.at(timer.due_);
      return;
    }
    timer.cancel();
    state->task();
  });
}

}  // namespace rpc
