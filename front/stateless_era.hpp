// Toward a client of 2026-07-28, whose every request stands alone.
#pragma once

#include <list>
#include <map>

#include "front/outlet.hpp"
#include "gateway/session.hpp"

namespace front {

class Listen;
struct Parked;

class StatelessEra {
 public:
  // The session must outlive this.
  explicit StatelessEra(gateway::Session& session);
  ~StatelessEra();

  void receive(const protocol::Message& request, const OutletPtr& outlet);
  // Returns false if the id is no listen's.
  bool cancel_listen(protocol::Json id);
  // For when the gateway stops, or the client can no longer come back.
  void end_listens();
  void give_up_parked();

  bool is_listening() const { return !listens_.empty(); }

 private:
  friend class Listen;
  friend class StatelessReply;

  std::optional<protocol::Error> read_caller(const protocol::Message& request, protocol::Caller& caller);
  void discover(const protocol::Message& request, Outlet& outlet) const;
  void continue_call(const protocol::Message& request, protocol::Caller caller, const OutletPtr& outlet);
  // A requestState holds for one client, and for the same method on the same tool, prompt or resource, with
  // the same arguments.
  std::string seal(std::string_view state, const protocol::Message& request) const;
  std::string purpose_of_state(const protocol::Message& request) const;
  void start_call(const protocol::Message& request, protocol::Caller caller, const OutletPtr& outlet);

  gateway::Session& session_;
  std::string peer_text_;  // what `peer_` was made from
  std::shared_ptr<const protocol::Peer> peer_;
  std::map<std::uint64_t, std::shared_ptr<Parked>> parked_;
  bool can_park_ = true;
  std::list<Listen> listens_;
};

// Adds what this era wants in every result: its type, who sent it, and cache hints where they belong.
void complete_result(const protocol::Message& reply, protocol::Method method, protocol::Splice& text);
int status_for(protocol::ErrorCode code);
void refuse(Outlet& outlet, protocol::Json id, const protocol::Error& error);

}  // namespace front
