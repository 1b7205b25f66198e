// Finds out which era a server speaks, and greets it in that era.
//
// The probe is `server/discover`. An older server answers it with an error, ignores it, wedges or exits;
// in each case `initialize` follows, on a fresh child if need be.
#pragma once

#include "upstream/calls.hpp"
#include "upstream/listing.hpp"

namespace upstream {

class Opening {
 public:
  // It must not destroy the opening from inside a call; Loop::retire() can.
  class Listener {
   public:
    virtual void on_opened(protocol::Revision revision, Features features) = 0;
    virtual void on_open_failed(const Failure& failure) = 0;
    // The server's `habits` have changed, and it takes a new link to follow them.
    virtual void on_relaunch_needed() = 0;

   protected:
    ~Listener() = default;
  };

  Opening(Server& server, Link& link, Calls& calls, Listener& listener);

  // The probe needs no offer; the handshake waits for one.
  void start(std::shared_ptr<const protocol::Peer> offer);
  void offer(std::shared_ptr<const protocol::Peer> offer);
  // The link is lost. Returns whether the probe may be to blame, in which case the next try leaves it out.
  bool blame_probe();
  void stop();

 private:
  enum class Step : std::uint8_t { not_tried, awaited, over };

  void probe();
  void on_probe_answer(const Answer& answer);
  void initialize();
  void on_initialize_answer(const Answer& answer);
  void open_stateless();
  void on_tick();
  void fail(const Failure& failure);

  Server& server_;
  Link& link_;
  Calls& calls_;
  Listener& listener_;
  std::shared_ptr<const protocol::Peer> offer_;
  Step probe_ = Step::not_tried;
  Step handshake_ = Step::not_tried;
  CallId probe_id_ = 0;
  bool wants_handshake_ = false;
  bool probed_twice_ = false;
  bool explained_ = false;
  std::optional<Features> discovered_;
  std::optional<Failure> refusal_;
  rpc::TimePoint offered_at_ = rpc::never;
  rpc::TimePoint read_at_ = rpc::never;
  rpc::Timer timer_;
  rpc::Guard guard_;
};

}  // namespace upstream
