// What an instance needs of a call, and how the outcome comes back up.
#pragma once

#include <limits>

#include "protocol/peer.hpp"
#include "protocol/splice.hpp"
#include "rpc/loop.hpp"
#include "upstream/failure.hpp"
#include "upstream/question.hpp"

namespace upstream {

// The id that a server sees. It is the progress token too. 0 is none.
using CallId = std::uint64_t;

// The session on whose behalf a request is made. 0 is the gateway itself.
using OwnerId = std::uint64_t;

// One request to a server. It gets exactly one of on_reply() and on_failure(), unless it is withdrawn
// first, and may be destroyed from inside either.
class Request {
 public:
  // The instance's notes on it.
  struct Flight {
    enum class Stage : std::uint8_t { queued, sent, between_rounds };

    CallId id = 0;
    Stage stage = Stage::queued;
    int resends = 0;
    int rounds = 0;
    int open_questions = 0;
    rpc::TimePoint started{};
    rpc::TimePoint deadline = rpc::never;
    rpc::TimePoint asking_since{};
    rpc::Duration time_asking{};  // the client's time, and not the server's
    double progress = std::numeric_limits<double>::lowest();
    std::string answers{};  // members that the next round adds to the params
    std::shared_ptr<void> round{};
  };

  virtual const protocol::Message& message() const = 0;
  // Puts the server's own names in place of the client's.
  virtual void edit(protocol::Splice& /*request*/) const {}
  // The server's own name for the tool, prompt, resource or task.
  virtual std::string_view subject() const { return {}; }
  // If it is about a task: the Instance::origin() under which that was made, and which it must still have.
  virtual std::string_view origin() const { return {}; }
  virtual const protocol::Caller* caller() const { return nullptr; }
  virtual OwnerId owner() const { return 0; }

  virtual void on_reply(const protocol::Message& reply) = 0;
  virtual void on_failure(const Failure& failure) = 0;
  // Progress, or a log message.
  virtual void on_notice(const protocol::Message& /*notice*/) {}
  virtual void on_question(const QuestionPtr& /*question*/) {}

  Flight flight;

 protected:
  ~Request() = default;
};

// How a request of the gateway's own ended.
struct Answer {
  const protocol::Message* reply = nullptr;
  const Failure* failure = nullptr;

  protocol::Json result() const {
    return reply != nullptr ? (*reply)[protocol::Field::result] : protocol::Json{};
  }
  bool has_code(protocol::ErrorCode code) const {
    return reply != nullptr && protocol::has_code(*reply, code);
  }
  // For an answer without a result.
  Failure as_failure(protocol::Method asked) const;
};

using OnAnswer = std::function<void(const Answer&)>;

}  // namespace upstream
