// The fixed lists of label values.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace metrics {

enum class Outcome : std::uint8_t { ok, tool_error, error, denied, timeout, cancelled };
inline constexpr std::array<std::string_view, 6> outcome_names{"ok",     "tool_error", "error",
                                                               "denied", "timeout",    "cancelled"};

// Why a call, or an instance, failed.
enum class Cause : std::uint8_t {
  crash,
  hang,
  start_failed,
  unreachable,
  disconnected,
  http_error,
  login_needed,
  rate_limited,
  bad_reply,
  timeout,
  limit,
  unanswered_question,
  stopped,
  other_replica,
};
inline constexpr std::array<std::string_view, 14> cause_names{
    "crash",        "hang",         "start_failed", "unreachable", "disconnected", "http_error",
    "login_needed", "rate_limited", "bad_reply",    "timeout",     "limit",        "unanswered_question",
    "stopped",      "other_replica"};

enum class Restart : std::uint8_t { crash, hang, start_failed, disconnected };
inline constexpr std::array<std::string_view, 4> restart_names{"crash", "hang", "start_failed",
                                                               "disconnected"};

enum class State : std::uint8_t { stopped, starting, running, stopping, backing_off };
inline constexpr std::array<std::string_view, 5> state_names{"stopped", "starting", "running", "stopping",
                                                             "backing_off"};

constexpr std::string_view name_of(Outcome value) {
  return outcome_names.at(static_cast<std::size_t>(value));
}
constexpr std::string_view name_of(Cause value) { return cause_names.at(static_cast<std::size_t>(value)); }
constexpr std::string_view name_of(Restart value) {
  return restart_names.at(static_cast<std::size_t>(value));
}
constexpr std::string_view name_of(State value) { return state_names.at(static_cast<std::size_t>(value)); }

}  // namespace metrics
