// Has all replicas use one session at a remote server of the handshake era, which may keep state in it.
//
// Each opens a session as it would alone, and then takes whichever was noted in Redis first. The last to
// let go of it ends it. A server sends its notices on one stream only, so they are passed on as news.
#pragma once

#include "store/cluster.hpp"
#include "upstream/context.hpp"

namespace upstream {

class SharedSession {
 public:
  struct Hooks {
    std::function<void(const protocol::Message&)> on_notice;
    rpc::Task on_replaced;  // the others use another session, as after an outage of Redis
  };

  SharedSession(Context& context, const std::string& instance_name, Hooks hooks);

  // Gives the id to use, which is `own_id` if Redis has no other or is down.
  void join(const std::string& own_id, std::function<void(const std::string& id)> then);
  // The server no longer knows it.
  void forget();
  // Tells whether the session is to be ended. A gateway that stops leaves it for the others, or for its
  // successor.
  void leave(std::function<void(bool is_last)> then);

  void pass_on(const protocol::Message& notice);
  bool has_company() const { return has_company_; }

 private:
  // If Redis has lost the key, a session from before gets it back from one that was opened meanwhile.
  enum class Rank : std::uint8_t { fresh, settled };

  void hold(std::function<void(const std::string& id)> then);
  void renew();
  void run(std::string_view script, store::OnReply on_reply);

  Context& context_;
  store::Cluster& cluster_;
  std::string key_;
  std::string holder_;
  Hooks hooks_;
  std::string id_;
  Rank rank_ = Rank::fresh;
  bool has_company_ = false;
  rpc::Timer renewal_;
  std::shared_ptr<void> listening_;
  rpc::Guard guard_;
};

}  // namespace upstream
