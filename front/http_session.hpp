// A handshake-era session over HTTP: its streams, and the events kept for a client that resumes one.
#pragma once

#include <list>
#include <map>

#include "front/handshake_era.hpp"
#include "front/http_outlet.hpp"
#include "front/session_record.hpp"

namespace front {

// A client, with the profiles that its present token brings.
struct Visitor {
  gateway::ClientPtr client;
  std::vector<std::string> profiles;

  auto operator<=>(const Visitor&) const = default;
};

class HttpSession final : private SessionRecord::Holder {
 public:
  // What all sessions share.
  struct Common {
    gateway::Gateway& gateway;
    std::unique_ptr<store::Records> records;
    std::function<void(std::string_view id)> destroy;
    protocol::Account replay{};  // what they keep for resumption
  };

  HttpSession(Common& common, const Visitor& visitor, const std::string& id, std::string record_name);
  // Its record stays, unless it has been removed.
  ~HttpSession();

  // Continues the session of another run or replica.
  void take_up(const std::vector<std::string>& texts);
  void remove_record(const rpc::Task& then);
  // The client will open it again, at another replica.
  void cut_standing_stream();

  gateway::Client& client() const { return session_.client(); }
  bool belongs_to(const Visitor& visitor) const {
    return &client() == visitor.client.get() && session_.profiles() == visitor.profiles;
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
  void touch_lists();
  void note_use();
  void on_timer();
  void end_if_unused();
  rpc::Duration idle_time() const { return session_.setup().config.http.session_idle; }

  void replay(const protocol::Message& message, const OutletPtr& outlet) override {
    era_->replay(message, outlet);
  }
  void on_ended_elsewhere() override;

  Common& common_;
  gateway::Session session_;
  std::map<std::uint64_t, EventStream*> streams_;  // those that have sent events and not ended
  std::shared_ptr<EventStream> standing_;
  std::optional<SessionRecord> record_;
  std::optional<HandshakeEra> era_;
  std::list<Event> events_;
  std::size_t event_bytes_ = 0;
  std::uint64_t last_stream_ = 0;
  std::uint64_t first_event_ = 0;
  std::uint64_t last_event_ = 0;
  bool has_ended_ = false;
  rpc::TimePoint used_at_ = rpc::Clock::now();
  rpc::TimePoint noted_use_ = used_at_;  // the latest that the record shows
  rpc::Timer timer_;
};

}  // namespace front
