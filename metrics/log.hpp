// The log: one line for each event, on stderr, written off the loop and without secrets.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

namespace logging {

enum class Level : std::uint8_t { debug, info, warning, error };

void set_level(Level level);
void set_json(bool json);
bool is_enabled(Level level);

// Adds values that must never be shown.
void hide(const std::vector<std::string>& secrets);
// The same for a token that replaces its holder's last but one.
void hide_token(const void* holder, const std::string& token);
std::string without_secrets(std::string text);

// Text that cannot start a new line or steer a terminal.
std::string printable(std::string_view text);

// Never blocks: if stderr is not being read, lines are dropped and counted.
void write(Level level, std::string text, std::string_view trace_id = {});
// Waits briefly for stderr to take what is queued.
void flush();

template <Level level>
struct At {
  template <class... Values>
  void operator()(fmt::format_string<Values...> format, Values&&... values) const {
    if (is_enabled(level)) write(level, fmt::format(format, std::forward<Values>(values)...));
  }
};

inline constexpr At<Level::debug> debug;
inline constexpr At<Level::info> info;
inline constexpr At<Level::warning> warning;
inline constexpr At<Level::error> error;

}  // namespace logging
