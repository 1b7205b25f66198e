#include "upstream/credentials.hpp"

#include "auth/attempt.hpp"
#include "metrics/log.hpp"
#include "rpc/wall_clock.hpp"
#include "upstream/instance.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_renewals = 1s;
constexpr auto time_after_failed_refresh = 10s;

}  // namespace

Credentials::Credentials(Server& server, auth::Account account)
    : server_{server},
      account_{std::move(account)},
      refresh_{server.context.loop, [this] {
                 const auto is_running = [](const Instance* instance) {
                   return instance->state() != Supervisor::State::stopped;
                 };
                 if (std::ranges::any_of(server_.instances, is_running)) renew(std::nullopt);
               }} {
  if (auto& cluster = server_.context.cluster) {
    listening_ = cluster->listen(auth::login_key(*cluster, account_),
                                 {[this](const std::string& /*news*/) { take_up(); }, [this] { take_up(); }});
  } else {
    server_.context.watch_logins(*this);
  }
  take_up();
}

Credentials::~Credentials() { server_.context.unwatch_logins(*this); }

void Credentials::take_up() try {
  if (auto& cluster = server_.context.cluster) {
    auth::exchange_login(*cluster, account_, login_, guard_([this](auth::Login latest) {
      // A renewal may have ended meanwhile.
      if (latest.obtained_at >= login_.obtained_at) on_read(std::move(latest));
    }));
  } else {
    on_read(auth::read_login(account_));
  }
} catch (const std::runtime_error& error) {
  logging::warning("{}: {}", account_.server, error.what());
}

void Credentials::on_read(auth::Login login) {
  if (!adopt(std::move(login))) return;
  not_before_ = {};
  for (auto* instance : server_.instances) instance->retry_now();
}

bool Credentials::adopt(auth::Login login) {
  const bool is_news = login.access_token != login_.access_token;
  login_ = std::move(login);
  if (!is_news) return false;
  ++generation_;
  logging::hide_token(this, login_.access_token);
  server_.http().set_bearer(login_.access_token);
  refresh_.cancel();
  keep_fresh();
  return true;
}

void Credentials::keep_fresh() {
  const bool can_refresh = !login_.refresh_token.empty() || account_.settings.is_for_machine;
  if (refresh_.is_set() || !can_refresh || login_.access_token.empty() || login_.refresh_at() == 0) return;
  refresh_.at(std::max(not_before_, rpc::Clock::now() + std::chrono::seconds{login_.refresh_at() -
                                                                             rpc::seconds_since_1970()}));
}

void Credentials::on_refused(std::uint64_t generation, const auth::Challenge& challenge, OnRenewed then) {
  auto& loop = server_.context.loop;
  if (!is_renewing_) take_up();  // a login may have ended a moment ago
  if (challenge.lacks_scope) {
    // The answer waits for this, so that a login which follows it asks for the scope.
    auth::attempt(
        loop,
        [account = account_, scope = challenge.scope] {
          auth::note_wanted_scope(account, scope);
          return true;
        },
        [then = std::move(then),
         error = fmt::format("needs more scope ({}). {}", protocol::excerpt(challenge.scope), remedy())](
            const auth::Attempt<bool>& /*noted*/) { then(error); });
  } else if (generation != generation_ && !login_.access_token.empty()) {
    loop.post([then = std::move(then)] { then({}); });
  } else if (!is_renewing_ && rpc::Clock::now() < not_before_ && !last_error_.empty()) {
    loop.post([then = std::move(then), error = last_error_] { then(error); });
  } else {
    waiting_.push_back(std::move(then));
    renew(challenge);
  }
}

void Credentials::renew(const std::optional<auth::Challenge>& challenge) {
  if (std::exchange(is_renewing_, true)) return;
  auth::attempt(
      server_.context.loop,
      [account = account_, spent = login_, challenge] { return auth::renew(account, spent, challenge); },
      // To exit between spending a refresh token and storing the next would lose the login.
      guard_([this, held = server_.context.postpone_end()](auth::Attempt<auth::Login>& renewed) {
        not_before_ = rpc::Clock::now() + time_between_renewals;
        if (!renewed.value) {
          logging::warning("{}: its token could not be renewed, and is kept: {}", account_.server,
                           renewed.error);
          refresh_.in(time_after_failed_refresh);
          on_renewed("has refused its token, and another cannot be had for now: " + renewed.error);
          return;
        }
        adopt(std::move(*renewed.value));
        on_renewed(login_.access_token.empty() ? "needs a login. " + remedy() : "");
      }));
}

void Credentials::on_renewed(const std::string& error) {
  is_renewing_ = false;
  last_error_ = error;
  for (const auto& then : std::exchange(waiting_, {})) then(error);
}

std::string Credentials::remedy() const {
  if (account_.settings.is_for_machine) return fmt::format("Check servers.{}.oauth", account_.server);
  if (account_.user.empty()) return "Run: mcp-gateway login " + account_.server;
  const auto link = server_.context.connect_link ? server_.context.connect_link(account_) : "";
  return link.empty() ? fmt::format("Have the gateway's operator run: mcp-gateway login {} --client {}",
                                    account_.server, account_.user)
                      : fmt::format("Open {} in a browser, and then try again", link);
}

void Credentials::offer_login(auth::BrowserLogin::OnUrl on_url) {
  awaiting_url_.push_back(std::move(on_url));
  const auto tell = [this](const std::string& url) {
    login_url_ = url;
    for (const auto& waiting : std::exchange(awaiting_url_, {})) waiting(url);
  };
  if (!login_url_.empty()) tell(std::string{login_url_});
  if (browser_login_) return;
  try {
    browser_login_ = std::make_shared<auth::BrowserLogin>(
        server_.context.loop, account_, tell, [this, tell](const std::string& error) {
          if (!error.empty()) logging::warning("{}: the login has failed: {}", account_.server, error);
          server_.context.loop.retire(std::move(browser_login_));
          tell({});
        });
    browser_login_->on_stored = [this] { take_up(); };
  } catch (const rpc::CannotListen&) {
    tell({});
  }
}

}  // namespace upstream
