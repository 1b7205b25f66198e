// Who is asking, in terms that both eras share.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/json.hpp"
#include "protocol/methods.hpp"

namespace protocol {

enum class LogLevel : std::uint8_t { debug, info, notice, warning, error, critical, alert, emergency };

std::string_view name_of(LogLevel level);
std::optional<LogLevel> log_level_named(Json name);

inline constexpr std::string_view tasks_extension = "io.modelcontextprotocol/tasks";

// What a client has said of itself.
class Peer {
 public:
  // A message may say no more of its client than this, since it is kept in several forms.
  static constexpr std::size_t largest = 1 << 20;
  static constexpr std::string_view too_large =
      "A client's capabilities and clientInfo may take 1 MiB together.";

  // `sessions` tells whether the client keeps a session, which decides the form of tasks that it knows.
  Peer(Json capabilities, Json info, bool sessions);

  const std::string& info() const { return info_; }

  // Its capabilities as a server may see them. Each era has its own form of tasks, so they are offered
  // only to a server that is like the client in keeping sessions or not.
  const std::string& offer(bool with_roots, bool server_keeps_sessions) const {
    return offers_[with_roots ? 1 : 0][server_keeps_sessions == sessions_ ? 1 : 0];
  }

  // The capabilities that it lacks to answer a server's question, as JSON. Empty if none.
  std::string_view lacks(Method question, Json params) const;
  bool has_tasks_extension() const { return tasks_extension_; }

 private:
  std::string info_;
  std::array<std::array<std::string, 2>, 2> offers_;
  bool sessions_;
  bool roots_ = false;
  bool sampling_ = false;
  bool sampling_tools_ = false;
  bool form_elicitation_ = false;
  bool url_elicitation_ = false;
  bool tasks_extension_ = false;
};

struct Caller {
  std::shared_ptr<const Peer> peer;
  std::optional<LogLevel> log_level{};  // the least that it has asked for
  bool repeats_requests = false;        // it answers questions by sending its request again
};

}  // namespace protocol
