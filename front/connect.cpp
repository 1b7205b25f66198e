#include "front/connect.hpp"

#include <fmt/format.h>

#include "auth/attempt.hpp"
#include "auth/issuer.hpp"
#include "rpc/crypto.hpp"

namespace front {
namespace {

using namespace std::chrono_literals;
using protocol::Json;

constexpr std::string_view cookie_name = "mcp_gateway_connect";
constexpr std::string_view callback_path = "/connect/-/callback";
constexpr int most_working = 32;
constexpr std::size_t most_visits_of_user = 8;

auth::Courier courier_to(const auth::IssuerSettings& issuer) {
  return {rpc::Url::parse(issuer.issuer).value(), issuer.ca_file};
}

auth::Authorization ask_who(const auth::IssuerSettings& issuer, const std::string& callback,
                            const std::string& nonce) {
  const auto courier = courier_to(issuer);
  const auto provider = auth::find_provider(courier, issuer.issuer);
  auth::Login login{issuer.issuer,
                    provider.text("token_endpoint"),
                    {},
                    issuer.client_id,
                    issuer.client_secret,
                    auth::client_auth_for(provider, !issuer.client_secret.empty()),
                    callback};
  login.scope = issuer.subject_claim == "sub" ? "openid" : "openid profile email";
  return {courier, provider, login, {{"nonce", nonce}}};
}

void check_identity(const auth::IssuerSettings& issuer, const std::string& tokens, const std::string& nonce,
                    const std::string& user) {
  const auth::KeySet keys{Json{auth::fetch_key_set(issuer)}};
  const auto checked = keys.check(Json{tokens}["id_token"].string(),
                                  {issuer.issuer, issuer.client_id, auth::seconds_since_1970()});
  if (checked.claims.empty())
    throw std::runtime_error{fmt::format("the issuer's ID token is refused: {}", checked.refusal)};
  if (!Json{checked.claims}["nonce"].is(nonce) || auth::client_name(issuer, Json{checked.claims}) != user) {
    throw std::runtime_error{"this link was made for another person than you"};
  }
}

}  // namespace

Connect::Connect(gateway::Gateway& gateway, std::function<std::string()> base)
    : gateway_{gateway}, base_{std::move(base)} {
  gateway_.set_connect_link([this](const auth::Account& account) { return link_for(account); });
}

Connect::~Connect() { gateway_.set_connect_link(nullptr); }

std::string Connect::link_for(const auth::Account& account) {
  // One of the config's own clients is nobody to the issuer.
  if (!gateway_.config().auth || gateway_.config().client(account.user) != nullptr) return {};
  auto& ticket = ticket_of_[{account.server, account.user}];
  if (ticket.empty()) ticket = rpc::unguessable_id();
  tickets_.insert_or_assign(ticket, account);
  return fmt::format("{}/connect/{}?ticket={}", base_(), account.server, ticket);
}

void Connect::serve(const rpc::HttpHead& request, const OnPage& on_page) {
  auto parameters = rpc::query_of(request.target());
  std::erase_if(visits_,
                [now = rpc::Clock::now()](const auto& visit) { return visit.second.expires <= now; });
  if (request.method() != "GET" || !gateway_.config().auth) {
    on_page({404, "There is nothing here."});
  } else if (working_ >= most_working) {
    on_page({503, "Too many logins are under way. Try again.", "Retry-After: 1\r\n"});
  } else if (request.path() == callback_path) {
    come_back(parameters, request["cookie"], on_page);
  } else {
    begin(parameters["ticket"], on_page);
  }
}

void Connect::begin(const std::string& ticket, const OnPage& on_page) {
  const auto found = tickets_.find(ticket);
  if (found == tickets_.end()) {
    on_page({404, "This link is not known. Call the tool again for a new one."});
    return;
  }
  step(
      [account = found->second, issuer = *gateway_.config().auth,
       callback = base_() + std::string{callback_path}] {
        const auto nonce = rpc::unguessable_id();
        return Visit{account, ask_who(issuer, callback, nonce), false, rpc::unguessable_id(), nonce, {}};
      },
      on_page);
}

void Connect::come_back(const auth::Parameters& reply, std::string_view cookies, const OnPage& on_page) {
  const auto found = visits_.find(reply.contains("state") ? reply.at("state") : "");
  if (found == visits_.end() ||
      cookies.find(fmt::format("{}={}", cookie_name, found->second.browser)) == std::string_view::npos) {
    on_page({403, "This login has expired, or was begun in another browser. Open the link again."});
    return;
  }
  step(
      [visit = std::move(visits_.extract(found).mapped()), issuer = *gateway_.config().auth,
       reply]() -> std::optional<Visit> {
        if (visit.is_proved) {
          auth::finish_login(visit.account, visit.authorization, reply);
          return std::nullopt;
        }
        check_identity(issuer, visit.authorization.redeem(courier_to(issuer), reply), visit.nonce,
                       visit.account.user);
        return Visit{visit.account,
                     auth::begin_login(visit.account, visit.authorization.login.redirect_uri),
                     true,
                     visit.browser,
                     {},
                     {}};
      },
      on_page);
}

void Connect::step(std::function<std::optional<Visit>()> work, const OnPage& on_page) {
  ++working_;
  auth::attempt(
      gateway_.loop(), std::move(work), guard_([this, on_page](auth::Attempt<std::optional<Visit>>& done) {
        --working_;
        if (!done.value) {
          on_page({403, "The login has failed: " + done.error + "."});
          return;
        }
        if (!*done.value) {
          gateway_.take_up_logins();
          on_page({200, "You are logged in. This tab can be closed."});
          return;
        }
        auto& visit = **done.value;
        const auto is_users = [&](const auto& other) {
          return other.second.account.user == visit.account.user;
        };
        if (std::cmp_greater_equal(std::ranges::count_if(visits_, is_users), most_visits_of_user))
          std::erase_if(visits_, is_users);
        visit.expires = rpc::Clock::now() + 10min;
        on_page({303, "See the issuer.",
                 fmt::format(
                     "Location: {}\r\nSet-Cookie: {}={}; Path=/; Max-Age=600; HttpOnly; SameSite=Lax{}\r\n",
                     visit.authorization.url, cookie_name, visit.browser,
                     base_().starts_with("https:") ? "; Secure" : "")});
        visits_.emplace(visit.authorization.state, visit);
      }));
}

}  // namespace front
