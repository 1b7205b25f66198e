// A login by a person at this machine, whose browser comes back to a port on loopback.
#pragma once

#include "auth/oauth.hpp"
#include "rpc/http_server.hpp"

namespace auth {

class BrowserLogin {
 public:
  using OnUrl = std::function<void(const std::string& url)>;
  // With an empty error, the login is stored. It must not destroy this from inside the call.
  using OnDone = std::function<void(const std::string& error)>;

  // It gives up after ten minutes. Throws rpc::CannotListen.
  BrowserLogin(rpc::Loop& loop, Account account, OnUrl on_url, OnDone on_done);

  // Runs once the login is stored, before the browser hears of it.
  rpc::Task on_stored;

  // Takes the address that the browser was sent to, for when that was on another machine. Returns false
  // if it is no reply to this login.
  bool take_reply(std::string_view address);

 private:
  class Handler;

  void finish(const std::string& error);

  rpc::Loop& loop_;
  Account account_;
  OnDone on_done_;
  std::optional<Authorization> authorization_;
  rpc::HttpConnection* browser_ = nullptr;
  rpc::Timer deadline_;
  rpc::Guard guard_;
  rpc::HttpServer server_;
};

}  // namespace auth
