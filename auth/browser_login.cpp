#include "auth/browser_login.hpp"

#include "auth/attempt.hpp"

namespace auth {

class BrowserLogin::Handler final : public rpc::HttpHandler {
 public:
  Handler(BrowserLogin& login, rpc::HttpConnection& connection) : login_{login}, connection_{connection} {}

 private:
  // Any page can have a browser come here, and without the state that must not end the login.
  void on_head(const rpc::HttpHead& request) override {
    if (request.path() == "/callback" && login_.take_reply(request.target())) {
      login_.browser_ = &connection_;
    } else {
      connection_.respond_text(400, "This is no reply to a login that is under way.");
    }
  }

  void on_closed() override {
    if (login_.browser_ == &connection_) login_.browser_ = nullptr;
  }

  BrowserLogin& login_;
  rpc::HttpConnection& connection_;
};

BrowserLogin::BrowserLogin(rpc::Loop& loop, Account account, OnUrl on_url, OnDone on_done)
    : loop_{loop},
      account_{std::move(account)},
      on_done_{std::move(on_done)},
      deadline_{loop, [this] { finish("nobody finished it within ten minutes"); }},
      server_{
          loop,
          {"127.0.0.1", account_.settings.callback_port},
          std::nullopt,
          [this](rpc::HttpConnection& connection) { return std::make_unique<Handler>(*this, connection); }} {
  deadline_.in(std::chrono::minutes{10});
  attempt(
      loop,
      [account = account_, address = server_.address().text()] {
        return begin_login(account, "http://" + address + "/callback");
      },
      guard_([this, on_url = std::move(on_url)](Attempt<Authorization>& begun) {
        authorization_ = std::move(begun.value);
        authorization_ ? on_url(authorization_->url) : finish(begun.error);
      }));
}

bool BrowserLogin::take_reply(std::string_view address) {
  auto reply = rpc::query_of(address);
  if (!authorization_ || reply["state"] != authorization_->state) return false;
  attempt(
      loop_,
      [account = account_, authorization = *std::exchange(authorization_, std::nullopt), reply] {
        finish_login(account, authorization, reply);
        return true;
      },
      guard_([this](const Attempt<bool>& finished) { finish(finished.error); }));
  return true;
}

void BrowserLogin::finish(const std::string& error) {
  deadline_.cancel();
  guard_.renew();
  authorization_.reset();
  if (error.empty() && on_stored) on_stored();
  if (browser_ != nullptr) {
    std::exchange(browser_, nullptr)
        ->respond_text(error.empty() ? 200 : 400,
                       error.empty() ? "You are logged in to " + account_.server + ". This tab can be closed."
                                     : "The login has failed: " + error + ".");
  }
  server_.drain(guard_([this, error] { on_done_(error); }));
}

}  // namespace auth
