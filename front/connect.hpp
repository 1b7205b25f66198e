// /connect/SERVER, where a user of a shared gateway logs in to a server as themselves.
//
// A link may be passed on, by mistake or to trick another into lending their login. So the visitor first
// proves to the [auth] issuer that they are the person that the link names, and a cookie keeps both steps
// in one browser. The link and the cookie are sealed and hold all that there is to know, so any replica can
// serve any step.
#pragma once

#include "auth/oauth.hpp"
#include "gateway/gateway.hpp"
#include "rpc/http_server.hpp"

namespace front {

class Connect {
 public:
  struct Page {
    int status;
    std::string text;
    std::string headers{};
  };
  using OnPage = std::function<void(const Page&)>;

  // `base` is the gateway's URL without /mcp, as browsers reach it.
  Connect(gateway::Gateway& gateway, std::function<std::string()> base);
  ~Connect();

  void serve(const rpc::HttpHead& request, const OnPage& on_page);

 private:
  struct Visit {
    auth::Account account;
    auth::Authorization authorization;
    // Empty once the visitor has proved to be the user, and has gone to the server's provider.
    std::string nonce;
  };

  std::string link_for(const auth::Account& account) const;
  std::optional<auth::Account> account_in(const std::string& ticket) const;
  std::string ticket_for(const auth::Account& account) const;
  std::string seal(const Visit& visit) const;
  std::optional<Visit> visit_in(std::string_view cookies) const;
  void begin(const std::string& ticket, const OnPage& on_page);
  void come_back(const auth::Parameters& reply, std::string_view cookies, const OnPage& on_page);
  // Runs one step off the loop. It gives the visit to go on with, or nothing when all is done.
  void step(std::function<std::optional<Visit>()> work, const OnPage& on_page);

  gateway::Gateway& gateway_;
  std::function<std::string()> base_;
  int working_ = 0;
  rpc::Guard guard_;
};

}  // namespace front
