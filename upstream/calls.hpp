// The requests that wait for one instance, sent or not, and their deadlines.
//
// Ownership: a request belongs to whoever made it, and is here until it ends or is withdrawn.
//
// Invariant: no id is issued twice, even across restarts, so a late answer cannot reach another call.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <deque>
#include <list>

#include "upstream/link.hpp"

namespace upstream {

class Dialect;

class Calls {
 public:
  static constexpr std::size_t most = 10'000;

  // Whose a message is that names no request.
  struct Whose {
    OwnerId owner = 0;           // 0 if the instance is running nobody's call
    Request* request = nullptr;  // one of the owner's, if any still waits
    bool is_certain = false;     // it can be about no other request
  };

  Calls(Server& server, rpc::Task on_timeout);
  ~Calls();

  // Requests are queued while there is no dialect, or while they are held.
  void use(Link* link, Dialect* dialect);
  void hold() { ++holds_; }
  void release();

  void send(Request& request);
  void send_again(Request& request);
  void withdraw(Request& request, std::string_view reason);
  void fail(Request& request, const Failure& failure);
  void fail_sent(const Failure& failure);
  // Clients' calls only.
  void fail_queued(const Failure& failure);
  void fail_all(const Failure& failure);

  // The gateway's own requests. One that is `urgent` passes the queue, and has no deadline.
  enum class Haste : std::uint8_t { in_turn, urgent };
  CallId ask(protocol::Method method, std::string_view params, OnAnswer on_answer,
             Haste haste = Haste::in_turn);
  // Drops one of those unanswered. With `tell`, the server hears of it.
  void forget(CallId id, bool tell);

  void on_reply(const protocol::Message& reply, CallId carrier);
  // Returns false if the token is no waiting request's.
  bool on_progress(const protocol::Message& notice);
  void on_unreadable(const protocol::Remnant& remnant, CallId carrier);
  void on_failed(CallId id, const Failure& failure);

  // A deadline waits while its owner is being asked something.
  void begin_asking(CallId id, OwnerId owner);
  void end_asking(CallId id, OwnerId owner);

  Request* find(CallId id) const;
  // Nothing if the instance may be running the calls of several owners.
  std::optional<Whose> whose(CallId carrier) const;
  Request* request_of(OwnerId owner) const;

  std::size_t size() const { return table_.size(); }
  std::size_t of_clients() const { return table_.size() - errands_.size(); }
  bool has_sent_for_clients() const;
  bool is_asking() const { return !asking_.empty(); }
  rpc::TimePoint busy_until() const;
  // The server has answered a health check, so it is not stuck in a call that was cancelled.
  void note_idle() { abandoned_until_ = {}; }

  std::string origin;  // as Instance::origin()

 private:
  class Errand;
  struct Abandoned {
    OwnerId owner;
    rpc::TimePoint until;
  };

  void enter(Request& request);
  void remove(Request& request);
  void transmit(Request& request);
  void send_queued();
  void renew(Request& request, rpc::TimePoint now);
  void note_abandoned(const Request& request);
  void expire();
  template <class Predicate>
  std::vector<CallId> ids_where(Predicate predicate) const;
  template <class Predicate>
  void fail_where(Predicate predicate, const Failure& failure);

  Server& server_;
  rpc::Task on_timeout_;
  Link* link_ = nullptr;
  Dialect* dialect_ = nullptr;
  int holds_ = 0;
  CallId last_id_ = 0;
  boost::unordered_flat_map<CallId, Request*> table_;
  std::deque<CallId> queue_;  // may hold ids that have ended
  std::list<Errand> errands_;
  boost::unordered_flat_map<OwnerId, int> asking_;
  boost::unordered_flat_map<CallId, Abandoned> abandoned_;
  rpc::TimePoint abandoned_until_;
  rpc::TimePoint crowded_until_;  // too many were abandoned to tell whose
  rpc::Timer deadlines_;
};

}  // namespace upstream
