// One HTTP request to a server, with its response read as MCP: a JSON body, events, or a refusal.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "auth/discovery.hpp"
#include "rpc/events.hpp"
#include "rpc/http_client.hpp"
#include "upstream/hosted.hpp"
#include "upstream/link.hpp"

namespace upstream {

class HttpLinkBase;

class Trip final : private rpc::HttpExchange::Listener, private rpc::EventReader::Listener {
 public:
  Trip(HttpLinkBase& link, CallId id);

  // Also for going on after the response has ended: the events' last id is kept.
  void start(rpc::HttpRequest request);
  void after(rpc::Duration delay, rpc::Task task);

  const std::shared_ptr<const rpc::Url>& url() const { return exchange_.url(); }
  bool has_events() const { return events_ != nullptr; }
  const rpc::EventReader& events() const { return *events_; }

  const CallId id;  // of the request that it carries, or 0
  std::uint64_t session = 0;
  int attempts = 0;
  rpc::Task on_done;

 private:
  friend class HttpLinkBase;
  enum class Body : std::uint8_t { json, events, refusal, ignored };

  void on_response(const rpc::HttpHead& head) override;
  void on_body(std::string_view piece, bool last) override;
  void on_failed(const std::string& error, bool request_was_sent) override;
  void on_message(const protocol::Message& message) override;
  void on_unreadable(const protocol::Remnant& remnant) override;
  void on_other_event(std::string_view type, std::string_view data) override;

  void end_refusal();
  void renew_and_repeat(Failure failure, const auth::Challenge& challenge);
  void end(const std::optional<Failure>& failure);

  HttpLinkBase& link_;
  std::list<std::shared_ptr<Trip>>::iterator place_;
  rpc::HttpExchange exchange_;
  rpc::Assembler json_;
  std::unique_ptr<rpc::EventReader> events_;
  std::unique_ptr<rpc::Timer> timer_;
  std::optional<Failure> refusal_;
  std::string refusal_body_;
  std::unique_ptr<auth::Challenge> challenge_;
  std::uint64_t token_generation_ = 0;
  bool has_renewed_ = false;
  rpc::TimePoint first_unreachable_ = rpc::never;
  Body body_ = Body::ignored;
  bool finished_ = false;
};

// What Streamable HTTP and the older HTTP+SSE have in common.
class HttpLinkBase : public Link {
 public:
  ~HttpLinkBase() override;
  void close(rpc::Task then) override;

 protected:
  HttpLinkBase(Server& server, Link::Listener& listener);

  Trip& new_trip(CallId id);
  Trip* trip_of(CallId id);
  // Null when too many are under way: nothing waits for these, so nothing else bounds them.
  Trip* new_one_way_trip();
  void finish(Trip& trip);

  virtual void on_accepted(Trip& /*trip*/, const rpc::HttpHead& /*head*/) {}
  // A notice that came on no request's stream.
  virtual void on_notice(const protocol::Message& /*notice*/) {}
  virtual void on_other_event(Trip& /*trip*/, std::string_view /*type*/, std::string_view /*data*/) {}
  // The response has ended, or the trip has failed, without the reply to its request.
  virtual void on_end(Trip& trip, const std::optional<Failure>& failure) = 0;

  std::shared_ptr<Server> server_;
  Link::Listener* listener_;  // null once closed

 private:
  friend class Trip;

  // Whether to try again a request that could not be sent, or why not.
  std::optional<Failure> give_up(const std::string& error, rpc::Duration tried_for);

  std::shared_ptr<HostedProgram> program_;
  std::list<std::shared_ptr<Trip>> trips_;
  std::size_t one_way_trips_ = 0;
  bool reached_ = false;
};

}  // namespace upstream
