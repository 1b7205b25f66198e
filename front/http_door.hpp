// Lets the requests of one connection in to /mcp, or answers them itself: by their Host, Origin, path and
// token.
#pragma once

#include "front/http_front.hpp"
#include "rpc/assembler.hpp"

namespace front {

class HttpDoor {
 public:
  // What `connection` and `body` hold is charged to the client that was last let in.
  HttpDoor(HttpFront& front, rpc::HttpConnection& connection, rpc::Assembler& body)
      : front_{front}, connection_{connection}, body_{body} {}
  ~HttpDoor() { body_.charge_to(nullptr); }

  // If it returns false, the request is answered, now or later, or its head will be handed over again.
  bool admit(const rpc::HttpHead& head);
  // While a body comes, which must not outlast its token by coming slowly.
  bool still_admits();
  void on_closed() { guard_.renew(); }

  // Of the request that was last let in.
  const Visitor& visitor() const { return visitor_; }
  rpc::TimePoint token_expiry() const { return expires_; }

  // Returns false.
  bool refuse(int status, const std::string& why, std::string_view more_headers = {}, protocol::Json id = {});
  void respond(int status, std::string_view id, const protocol::Error& error);

  std::string headers;  // for the response, whatever it is

 private:
  bool authenticate(const rpc::HttpHead& head);
  bool serve_beside_mcp(const rpc::HttpHead& head);

  HttpFront& front_;
  rpc::HttpConnection& connection_;
  rpc::Assembler& body_;
  Visitor visitor_;
  rpc::TimePoint expires_;
  rpc::TimePoint trusted_until_;
  bool has_waited_ = false;
  std::uint64_t admitted_at_ = 0;  // as a count of reloads
  std::string host_;
  std::string authorization_;
  rpc::Guard guard_;
};

}  // namespace front
