// /connect/SERVER, where a user of a shared gateway logs in to a server as themselves.
//
// A link may be passed on, by mistake or to trick another into lending their login. So the visitor first
// proves to the [auth] issuer that they are the person that the link names, and a cookie keeps both steps
// in one browser.
#pragma once

#include <map>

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
    bool is_proved;  // the visitor is the user, and has now gone to the server's provider
    std::string browser;
    std::string nonce;
    rpc::TimePoint expires;
  };

  std::string link_for(const auth::Account& account);
  void begin(const std::string& ticket, const OnPage& on_page);
  void come_back(const auth::Parameters& reply, std::string_view cookies, const OnPage& on_page);
  // Runs one step off the loop. It gives the visit to go on with, or nothing when all is done.
  void step(std::function<std::optional<Visit>()> work, const OnPage& on_page);

  gateway::Gateway& gateway_;
  std::function<std::string()> base_;
  std::map<std::string, auth::Account> tickets_;  // one for each user and server
  std::map<std::pair<std::string, std::string>, std::string> ticket_of_;
  std::map<std::string, Visit> visits_;  // by state
  int working_ = 0;
  rpc::Guard guard_;
};

}  // namespace front
