#include "front/stdio_front.hpp"

#include "metrics/log.hpp"

namespace front {
namespace {

using namespace std::chrono_literals;
using protocol::Field;
using protocol::Kind;

constexpr auto time_to_answer_after_input = 15s;
constexpr auto time_to_flush = 1s;

}  // namespace

class StdioFront::Stdout final : public Outlet {
 public:
  Stdout(rpc::Lines& lines, const protocol::Budget& budget) : lines_{lines}, budget_{budget} {}

  bool send(protocol::Splice& message) override {
    // Replies are bounded by the calls that were admitted. Nothing else bounds notices.
    if (lines_.output().backlog() > budget_.memory / 4) return false;
    lines_.send(message);
    return true;
  }
  void finish(protocol::Splice& reply, int /*status*/) override { lines_.send(reply); }
  bool is_behind() const override { return lines_.output().backlog() > tolerated_backlog; }

 private:
  rpc::Lines& lines_;
  const protocol::Budget& budget_;
};

StdioFront::StdioFront(gateway::Gateway& gateway, rpc::Task on_done)
    : gateway_{gateway},
      on_done_{std::move(on_done)},
      lines_{gateway.loop(), streams_.input(), streams_.output(), gateway.budget(), *this},
      outlet_{std::make_shared<Stdout>(lines_, gateway.budget())},
      session_{gateway, gateway.client(""), gateway::Session::Kind::sole},
      handshake_{session_, outlet_},
      stateless_{session_},
      patience_{gateway.loop(), [this] { is_stopping_ ? finish_if_done() : stop(); }} {}

void StdioFront::on_message(const protocol::Message& message) {
  const bool is_cancel =
      message.kind() == Kind::notification && message.method() == protocol::Method::cancelled;
  if (message.kind() == Kind::request && message.has(Field::protocol_version)) {
    stateless_.receive(message, outlet_);
  } else if (!is_cancel || !stateless_.cancel_listen(message[Field::request_id])) {
    handshake_.receive(message, outlet_);
  }
  pause_if_unread();
}

void StdioFront::on_unreadable(const protocol::Remnant& remnant) {
  logging::warning("The client sent a message that {}", describe(remnant.flaw));
  gateway_.note_refusal(session_.client(), remnant);
  const auto id = remnant.id();
  const bool is_answer = !remnant.looks_like_request() && !id.empty() &&
                         handshake_.on_unreadable_answer(protocol::Json{id}, remnant.flaw);
  if (!is_answer) lines_.send(protocol::error(id, error_for(remnant.flaw)));
  pause_if_unread();
}

// All that comes on stdin is answered on stdout, so a client that does not read only holds itself up.
void StdioFront::pause_if_unread() {
  if (lines_.output().backlog() <= gateway_.budget().memory / 4) return;
  is_paused_ = true;
  lines_.input().pause_reading();
}

void StdioFront::on_flushed() {
  if (std::exchange(is_paused_, false) && !is_stopping_) lines_.input().start_reading();
  if (has_stopped_) finish_if_done();
}

void StdioFront::on_input_end() {
  if (is_stopping_) return;
  handshake_.refuse_questions();
  stateless_.give_up_parked();
  patience_.at(leave_by_ = rpc::Clock::now() + time_to_answer_after_input);
  gateway_.when_no_calls(guard_([this] { shut_down(); }));
}

void StdioFront::stop() {
  leave_by_ = rpc::Clock::now() + time_to_flush;
  shut_down();
  patience_.at(leave_by_);
}

void StdioFront::shut_down() {
  if (std::exchange(is_stopping_, true)) return;
  lines_.input().pause_reading();
  stateless_.end_listens();
  gateway_.stop(guard_([this] {
    has_stopped_ = true;
    finish_if_done();
  }));
}

void StdioFront::finish_if_done() {
  const bool is_flushed = lines_.output().backlog() == 0 || rpc::Clock::now() >= leave_by_;
  if (has_stopped_ && is_flushed && on_done_) std::exchange(on_done_, nullptr)();
}

}  // namespace front
