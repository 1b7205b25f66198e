// What sessions ask of an instance: calls, subscriptions and the level of logs.
#include <fmt/format.h>

#include "upstream/instance.hpp"

namespace upstream {
namespace {

using protocol::Method;
using State = Supervisor::State;

constexpr std::chrono::seconds longest_wait_for_restart{2};  // a call that would wait longer fails at once

}  // namespace

std::optional<Failure> Instance::refusal() const {
  const auto& limits = server_->context.limits;
  if (state() == State::stopped) {
    return Failure{
        Cause::limit,
        fmt::format("cannot start: the gateway is stopping, or runs {} instances (limits.instances)",
                    limits.instances)};
  }
  if (failure_ && supervisor_.restart_at() != rpc::never) {
    const auto wait = supervisor_.restart_at() - rpc::Clock::now();
    if (wait > longest_wait_for_restart) {
      return Failure{failure_->cause,
                     fmt::format("{}. The next try is in {}", failure_->text,
                                 config::to_text(std::chrono::ceil<std::chrono::seconds>(wait)))};
    }
  }
  if (calls_.size() >= Calls::most)
    return Failure{Cause::limit, "has 10,000 calls in flight. Try again later"};
  if (link_ && link_->backlog() > limits.bytes.memory / 8) {
    return Failure{Cause::limit, "is not reading its requests, and they fill an eighth of limits.memory"};
  }
  return std::nullopt;
}

void Instance::send(Request& request) {
  start();
  // The stand-in's tool is not the server's, and must not reach it under no rule.
  if (listing_ && listing_->is_stand_in) {
    const Failure coming{Cause::stopped, "is logged in, and its tools are on their way"};
    request.on_failure(login_failure_.value_or(failure_.value_or(coming)));
    return;
  }
  if (const auto failure = refusal()) {
    request.on_failure(*failure);
    return;
  }
  has_served_ = true;
  if (const auto level = request.caller()->log_level) want_logs(*level);
  if (residence_) residence_->claim();
  calls_.send(request);
}

void Instance::ask(Method method, const std::string& params, OnAnswer on_answer) {
  start();
  if (const auto failure = refusal()) {
    on_answer({nullptr, &*failure});
    return;
  }
  note_use(rpc::Clock::now());
  calls_.ask(method, params, std::move(on_answer));
}

void Instance::withdraw(Request& request, std::string_view reason) { calls_.withdraw(request, reason); }

void Instance::want_logs(protocol::LogLevel level) {
  if (wishes_.log_level && *wishes_.log_level <= level) return;
  wishes_.log_level = level;
  if (dialect_) dialect_->set_log_level();
}

void Instance::subscribe(Topic topic, const std::string& name, OnAnswer on_answer) {
  start();
  const Subject subject{topic, name};
  const bool is_first = ++wishes_.subscriptions[subject] == 1;
  if (!is_first && !subscribers_.contains(subject)) {
    on_answer({});
    return;
  }
  subscribers_[subject].push_back(std::move(on_answer));
  if (const auto failure = refusal()) {
    fail_subscribers(*failure);
  } else if (is_first && dialect_) {
    ask_to_subscribe(subject);
  }
}

void Instance::ask_to_subscribe(const Subject& subject) {
  dialect_->subscribe(subject.first, subject.second, [this, subject](const Answer& answer) {
    // It is asked for again when the server is back.
    if (answer.failure != nullptr && !dialect_) return;
    if (const auto waiting = subscribers_.extract(subject)) {
      for (const auto& on_answer : waiting.mapped()) on_answer(answer);
    }
  });
}

void Instance::fail_subscribers(const Failure& failure) {
  for (const auto& [subject, waiting] : std::exchange(subscribers_, {})) {
    for (const auto& on_answer : waiting) on_answer({nullptr, &failure});
  }
}

void Instance::unsubscribe(Topic topic, const std::string& name) {
  const auto found = wishes_.subscriptions.find({topic, name});
  if (found == wishes_.subscriptions.end() || --found->second > 0) return;
  wishes_.subscriptions.erase(found);
  if (dialect_) dialect_->unsubscribe(topic, name);
}

void Instance::announce_roots() {
  if (dialect_ && server_->settings.roots) dialect_->announce_roots();
}

}  // namespace upstream
