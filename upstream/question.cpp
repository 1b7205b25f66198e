#include "upstream/question.hpp"

#include <fmt/format.h>

#include <utility>

namespace upstream {

Question::~Question() {
  if (is_open()) refuse(protocol::ErrorCode::internal_error, "The client did not answer.");
}

void Question::refuse(protocol::ErrorCode code, const std::string& why) {
  const auto error =
      fmt::format(R"({{"code":{},"message":{}}})", static_cast<int>(code), protocol::quote(why));
  refuse(protocol::Json{error});
}

void Question::withdraw() {
  if (!is_open()) return;
  const auto tell_client = std::exchange(on_withdrawn, nullptr);
  settle({}, {});
  if (tell_client) tell_client();
}

void Question::settle(protocol::Json result, protocol::Json error) {
  if (is_open()) std::exchange(on_settled_, nullptr)(result, error);
}

}  // namespace upstream
