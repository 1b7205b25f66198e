// Answers os::ask_locally(): one line in, one text out.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "os/files.hpp"
#include "rpc/loop.hpp"

namespace rpc {

class LocalServer {
 public:
  using Answer = std::function<void(const std::string& text)>;
  using OnQuestion = std::function<void(const std::string& line, Answer answer)>;

  // Throws std::system_error.
  LocalServer(Loop& loop, os::Path socket, OnQuestion on_question);
  ~LocalServer();

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace rpc
