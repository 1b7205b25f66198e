// The HTTP front's sessions: those that it holds, and those that it can take up from their records.
#pragma once

#include <unordered_map>

#include "front/http_session.hpp"

namespace front {

class HttpSessions {
 public:
  explicit HttpSessions(gateway::Gateway& gateway);

  // Null at the limit on sessions, or on the client's memory.
  HttpSession* open(const Visitor& visitor, std::string& id);
  // Null unless it is held here and is this client's, with the same rights.
  HttpSession* find(std::string_view id, const Visitor& visitor) const;
  // After this, find() has the session if it exists. `is_sure` is false if that could not be told.
  void look_up(const std::string& id, const Visitor& visitor, std::function<void(bool is_sure)> then);

  // These end sessions for good, on all replicas.
  void end(std::string_view id, const rpc::Task& then);
  void end_those_of(const std::function<bool(const gateway::Client&)>& is_meant);

  void cut_standing_streams();
  // They go on in another replica, or in the next run.
  void let_go() {
    guard_.renew();
    sessions_.clear();
  }

 private:
  struct StringHash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const { return std::hash<std::string_view>{}(text); }
  };

  HttpSession* add(const std::string& id, const Visitor& visitor);
  std::string record_name(const std::string& id, const Visitor& visitor) const;

  HttpSession::Common common_;
  std::unordered_map<std::string, std::unique_ptr<HttpSession>, StringHash, std::equal_to<>> sessions_;
  rpc::Guard guard_;
};

}  // namespace front
