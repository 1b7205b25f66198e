// A server's request for sampling, elicitation or roots, whichever way its era asks.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "protocol/compose.hpp"

namespace upstream {

// It is settled exactly once: answered, refused, withdrawn, or dropped, which refuses it.
class Question {
 public:
  // One of the two is present, unless the question was withdrawn.
  using OnSettled = std::function<void(protocol::Json result, protocol::Json error)>;

  Question(protocol::Method method, protocol::Json params, OnSettled on_settled)
      : method{method},
        params{params.is_object() ? params.text() : "{}"},
        on_settled_{std::move(on_settled)} {}
  Question(const Question&) = delete;
  Question& operator=(const Question&) = delete;
  ~Question();

  bool is_open() const { return static_cast<bool>(on_settled_); }
  void answer(protocol::Json result) { settle(result, {}); }
  void refuse(protocol::Json error) { settle({}, error); }
  void refuse(protocol::ErrorCode code, const std::string& why);
  // The server no longer waits for it.
  void withdraw();

  const protocol::Method method;
  std::string params;
  std::function<void()> on_withdrawn;  // for whoever shows it to a client

 private:
  void settle(protocol::Json result, protocol::Json error);

  OnSettled on_settled_;
};

using QuestionPtr = std::shared_ptr<Question>;

constexpr bool is_question(protocol::Method method) {
  using enum protocol::Method;
  return method == sample || method == elicit || method == roots_list;
}

}  // namespace upstream
