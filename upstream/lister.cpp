#include "upstream/lister.hpp"

#include "metrics/log.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::Method;

constexpr auto time_between_fetches = 50ms;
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
      timer_{server.context.loop, [this] { fetch(); }} {}

void Lister::refresh(rpc::Task then) {
  if (then) after_next_.push_back(std::move(then));
  stale_ = true;
  if (fetching_ == 0) timer_.no_later_than(not_before_);
}

void Lister::fetch() {
  after_this_ = std::exchange(after_next_, {});
  stale_ = failed_ = false;
  fetching_ = 2;
  fetch_list(Method::tools_list, features_.tools, tools_);
  fetch_list(Method::prompts_list, features_.prompts, prompts_);
}

void Lister::fetch_list(Method method, bool offered, std::vector<std::string>& into) {
  auto on_done = guard_([this, method, &into](Pages pages) {
    if (pages.failure) {
      failed_ = true;
      logging::warning("{}: {}; asking again", server_.name, pages.failure->text);
    } else {
      into = std::move(pages.items);
      has_tools_ = has_tools_ || method == Method::tools_list;
    }
    if (--fetching_ == 0) finish();
  });
  if (!offered) {
    on_done(Pages{});
    return;
  }
  fetch_pages(method, server_.context.limits.bytes.message,
              guard_([this](Method asked, const std::string& params, OnAnswer on_answer) {
                calls_.ask(asked, params, std::move(on_answer));
              }),
              on_done);
}

void Lister::finish() {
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
