// Serves many clients over Streamable HTTP at /mcp, in both eras.
#pragma once

#include "front/access.hpp"
#include "front/connect.hpp"
#include "front/http_sessions.hpp"
#include "front/stateless_era.hpp"

namespace front {

class HttpFront {
 public:
  // Throws config::Error for settings that are unsafe or unusable, and rpc::CannotListen.
  HttpFront(gateway::Gateway& gateway, const rpc::Address& address, bool must_be_guarded);
  ~HttpFront();

  std::string url() const;

  // Reloads the core too. A client whose token has gone or changed loses its sessions and calls. Nothing
  // has changed if it throws config::Error.
  void reload(config::Config config);

  // Takes no new work, lets the calls in flight finish for up to `http.drain`, and stops.
  void drain(rpc::Task on_done);
  // Ends the wait for calls in flight.
  void hurry() { patience_.in({}); }
  bool is_ready() const { return !is_draining_; }

 private:
  friend class HttpDoor;
  friend class HttpRequest;

  // All that one client sends without a session.
  struct Sessionless {
    Sessionless(gateway::Gateway& gateway, const Visitor& visitor, rpc::Task on_idle);
    void touch();

    gateway::Session session;
    StatelessEra era{session};
    rpc::Timer idleness;
  };

  Sessionless& sessionless(const Visitor& visitor);
  // The URL of /mcp as clients know it, and the same without that path.
  std::string public_url() const;
  std::string public_base() const;
  void hand_over();
  void stop_when_quiet();
  void stop();

  gateway::Gateway& gateway_;
  Access access_;
  HttpSessions sessions_;
  std::map<Visitor, std::unique_ptr<Sessionless>> sessionless_;
  bool has_tls_;
  std::uint64_t reloads_ = 0;
  bool is_draining_ = false;
  bool is_stopping_ = false;
  bool is_flushing_ = false;
  int awaited_ = 0;  // of two: the children, and the last responses
  rpc::Task on_done_;
  rpc::Timer patience_;
  rpc::Timer quiet_check_{gateway_.loop(), [this] { stop_when_quiet(); }};
  rpc::Guard guard_;
  Connect connect_{gateway_, [this] { return public_base(); }};
  rpc::HttpServer server_;
};

std::unique_ptr<rpc::HttpHandler> make_http_handler(HttpFront& front, rpc::HttpConnection& connection);

}  // namespace front
