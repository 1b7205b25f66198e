#include "upstream/lister.hpp"

#include "metrics/log.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::Method;

constexpr auto time_between_fetches = 50ms;
constexpr auto longest_wait_for_prompts = 1s;
constexpr auto first_retry_delay = 100ms;
constexpr auto longest_retry_delay = 60s;
constexpr auto longest_quiet_retry_delay = 400ms;  // until then, those who wait for the list go on waiting

}  // namespace

Lister::Lister(Server& server, Calls& calls, const Features& features, bool needs_headers, OnListed on_listed)
    : server_{server},
      calls_{calls},
      features_{features},
      needs_headers_{needs_headers},
      on_listed_{std::move(on_listed)},
      retry_delay_{first_retry_delay},
      timer_{server.context.loop, [this] { fetch(); }},
      prompt_wait_{server.context.loop, [this] { finish(); }} {}

void Lister::refresh(rpc::Task then) {
  if (then) after_next_.push_back(std::move(then));
  stale_ = true;
  if (!fetching_) timer_.no_later_than(not_before_);
}

void Lister::fetch() {
  after_this_ = std::exchange(after_next_, {});
  stale_ = failed_ = false;
  fetching_ = awaits_tools_ = true;
  fetch_list(Method::tools_list, features_.tools);
  if (!std::exchange(awaits_prompts_, true)) fetch_list(Method::prompts_list, features_.prompts);
  finish_when_due();
}

void Lister::fetch_list(Method method, bool offered) {
  if (!offered) {
    take(method, {});
    return;
  }
  fetch_pages(method, server_.context.limits.bytes.message,
              guard_([this](Method asked, const std::string& params, OnAnswer on_answer) {
                calls_.ask(asked, params, std::move(on_answer));
              }),
              guard_([this, method](Pages pages) {
                take(method, std::move(pages));
                finish_when_due();
              }));
}

void Lister::take(Method method, Pages pages) {
  const bool of_tools = method == Method::tools_list;
  (of_tools ? awaits_tools_ : awaits_prompts_) = false;
  if (pages.failure) {
    failed_ = true;
    server_.metrics.last_error = logging::without_secrets(pages.failure->text);
    logging::warning("{}: {}; asking again", server_.name, pages.failure->text);
    return;
  }
  (of_tools ? tools_ : prompts_) = std::move(pages.items);
  has_tools_ = has_tools_ || of_tools;
}

// Prompts that do not come must not hold up the tools. When they do come, they make a listing of their own.
void Lister::finish_when_due() {
  if (awaits_tools_) return;
  if (awaits_prompts_) {
    prompt_wait_.no_later_than(rpc::Clock::now() + longest_wait_for_prompts);
  } else {
    finish();
  }
}

void Lister::finish() {
  prompt_wait_.cancel();
  fetching_ = false;
  const auto now = rpc::Clock::now();
  not_before_ = now + time_between_fetches;
  if (failed_ || stale_) timer_.at(failed_ ? now + retry_delay_ : not_before_);
  const bool is_quiet_retry = !has_tools_ && retry_delay_ <= longest_quiet_retry_delay;
  retry_delay_ = failed_ ? std::min<rpc::Duration>(retry_delay_ * 2, longest_retry_delay) : first_retry_delay;

  const auto waiting = std::exchange(after_this_, {});
  if (!is_quiet_retry) {
    on_listed_(has_tools_ ? std::make_shared<const Listing>(features_, tools_, prompts_, needs_headers_)
                          : nullptr);
  }
  for (const auto& task : waiting) task();
}

}  // namespace upstream
