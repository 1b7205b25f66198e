// A handshake-era session over HTTP: its streams, and the events kept for a client that resumes one.
#pragma once

#include <list>
#include <map>

#include "front/handshake_era.hpp"
#include "front/http_outlet.hpp"
#include "gateway/gateway.hpp"

namespace front {

// A client, with the profiles that its present token brings.
struct Visitor {
  gateway::Client* client = nullptr;
  std::vector<std::string> profiles;

  auto operator<=>(const Visitor&) const = default;
};

class HttpSession {
 public:
  // `replay` counts what all sessions keep for resumption. `on_idle` must destroy the session.
  HttpSession(gateway::Gateway& gateway, const Visitor& visitor, protocol::Account& replay,
              rpc::Task on_idle);
  ~HttpSession();

  gateway::Client& client() const { return session_.client(); }
  bool belongs_to(const Visitor& visitor) const {
    return &client() == visitor.client && session_.profiles() == visitor.profiles;
  }
  HandshakeEra& era() { return *era_; }

  // The outlet for one POST. `id` is its request's, if it has just one.
  std::shared_ptr<HttpOutlet> outlet_for(protocol::Json id);
  // For a GET: the standing stream, or the one that `last_event_id` is from, with what the client has
  // missed sent at once. Null if that stream can no longer be resumed.
  std::shared_ptr<HttpOutlet> stream_for(std::string_view last_event_id, rpc::HttpConnection& connection,
                                         std::string headers);

 private:
  class EventStream;
  struct Event {
    std::uint64_t stream;
    std::uint64_t number;
    std::string text;
    bool is_last;
    rpc::TimePoint sent;
  };

  void keep(Event event);
  void drop_oldest();
  void touch();
  void on_timer();

  protocol::Account& replay_;
  rpc::Task on_idle_;
  gateway::Session session_;
  std::map<std::uint64_t, EventStream*> streams_;  // those that have sent events and not ended
  std::shared_ptr<EventStream> standing_;
  std::optional<HandshakeEra> era_;
  std::list<Event> events_;
  std::size_t event_bytes_ = 0;
  std::uint64_t last_stream_ = 0;
  std::uint64_t last_event_ = 0;
  rpc::TimePoint used_at_;
  rpc::Timer timer_;
};

}  // namespace front
