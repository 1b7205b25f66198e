// A server's OAuth token inside a running gateway: it is renewed ahead of its expiry and after a 401, and
// taken up when a login elsewhere stores a new one.
#pragma once

#include "auth/browser_login.hpp"

namespace upstream {

class Server;

class Credentials {
 public:
  // With an empty error, there is another token to try.
  using OnRenewed = std::function<void(const std::string& error)>;

  Credentials(Server& server, auth::Account account);
  ~Credentials();

  const auth::Account& account() const { return account_; }
  const std::string& token() const { return login_.access_token; }
  // It changes whenever the token does.
  std::uint64_t generation() const { return generation_; }

  // The server has refused the token of that generation. However many say so, it is renewed once.
  void on_refused(std::uint64_t generation, const auth::Challenge& challenge, OnRenewed then);
  // Reads what is stored, and has the server's instances try again if that is a new token.
  void take_up();
  // The server is being used, so its token is to be kept fresh.
  void keep_fresh();

  // "Run: mcp-gateway login NAME", or a link for a user of a shared gateway.
  std::string remedy() const;
  // Starts a login for a person at this machine, and gives its URL, or an empty one if there can be none.
  void offer_login(auth::BrowserLogin::OnUrl on_url);

 private:
  void on_read(auth::Login login);
  bool adopt(auth::Login login);
  void renew(const std::optional<auth::Challenge>& challenge);
  void on_renewed(const std::string& error);

  Server& server_;
  auth::Account account_;
  auth::Login login_;
  std::uint64_t generation_ = 0;
  bool is_renewing_ = false;
  std::vector<OnRenewed> waiting_;
  rpc::TimePoint not_before_;  // after a renewal that did no good
  std::string last_error_;
  rpc::Timer refresh_;

  std::shared_ptr<auth::BrowserLogin> browser_login_;
  std::string login_url_;
  std::vector<auth::BrowserLogin::OnUrl> awaiting_url_;
  std::shared_ptr<void> listening_;
  rpc::Guard guard_;
};

}  // namespace upstream
