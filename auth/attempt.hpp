// Runs blocking work that may throw off the loop, and hands its outcome back on it.
#pragma once

#include <optional>
#include <string>

#include "rpc/loop.hpp"

namespace auth {

template <class Value>
struct Attempt {
  std::optional<Value> value;
  std::string error;
};

// The work must own all that it touches.
template <class Work, class Then>
void attempt(rpc::Loop& loop, Work work, Then then) {
  auto outcome = std::make_shared<Attempt<decltype(work())>>();
  loop.offload(
      [outcome, work = std::move(work)] {
        try {
          outcome->value.emplace(work());
        } catch (const std::exception& error) {
          outcome->error = error.what();
        }
      },
      [outcome, then = std::move(then)]() mutable { then(*outcome); });
}

}  // namespace auth
