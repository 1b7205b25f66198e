#include "front/connect.hpp"

#include <fmt/format.h>

#include "auth/attempt.hpp"
#include "auth/issuer.hpp"
#include "rpc/crypto.hpp"
#include "rpc/wall_clock.hpp"

namespace front {
namespace {

using namespace std::chrono_literals;
using protocol::Json;

constexpr std::string_view cookie_name = "mcp_gateway_connect";
constexpr std::string_view callback_path = "/connect/-/callback";
constexpr int most_working = 32;
constexpr std::chrono::seconds time_for_step = 10min;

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
                                  {issuer.issuer, issuer.client_id, rpc::seconds_since_1970()});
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

std::string Connect::ticket_for(const auth::Account& account) const {
  return gateway_.sealer().seal(account.server + ' ' + account.user, "ticket");
}

std::optional<auth::Account> Connect::account_in(const std::string& ticket) const {
  const auto& config = gateway_.config();
  const auto text = gateway_.sealer().open(ticket, "ticket").value_or("");
  const auto space = text.find(' ');
  const auto server = std::ranges::find(config.servers, text.substr(0, space), &config::Server::name);
  if (server == config.servers.end() || !server->connection.is_for_each_user()) return std::nullopt;
  return config::account_for(server->name, *server->connection.endpoint, text.substr(space + 1),
                             config.cluster);
}

std::string Connect::link_for(const auth::Account& account) const {
  // One of the config's own clients is nobody to the issuer.
  if (!gateway_.config().auth || gateway_.config().client(account.user) != nullptr) return {};
  return fmt::format("{}/connect/{}?ticket={}", base_(), account.server, ticket_for(account));
}

std::string Connect::seal(const Visit& visit) const {
  const auto& [account, asked, nonce] = visit;
  return gateway_.sealer().seal(
      fmt::format(R"(["{}","{}","{}","{}",{},{}])", ticket_for(account), nonce, asked.state, asked.verifier,
                  asked.needs_issuer, asked.login.text()),
      cookie_name, time_for_step);
}

std::optional<Connect::Visit> Connect::visit_in(std::string_view cookies) const {
  const auto start = cookies.find(fmt::format("{}=", cookie_name));
  const auto rest = start == std::string_view::npos ? "" : cookies.substr(start + cookie_name.size() + 1);
  const auto text = gateway_.sealer().open(rest.substr(0, rest.find(';')), cookie_name);
  const auto parts = text ? Json{*text}.elements() : std::vector<Json>{};
  const auto account = parts.empty() ? std::nullopt : account_in(parts[0].string());
  if (!account) return std::nullopt;
  Visit visit{*account, {}, parts.at(1).string()};
  visit.authorization.state = parts.at(2).string();
  visit.authorization.verifier = parts.at(3).string();
  visit.authorization.needs_issuer = parts.at(4).is_true();
  visit.authorization.login = auth::Login::from_text(parts.at(5).text()).value();
  return visit;
}

void Connect::serve(const rpc::HttpHead& request, const OnPage& on_page) {
  auto parameters = rpc::query_of(request.target());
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
  const auto account = account_in(ticket);
  if (!account) {
    on_page({404, "This link is not known. Call the tool again for a new one."});
    return;
  }
  step(
      [account = *account, issuer = *gateway_.config().auth,
       callback = base_() + std::string{callback_path}] {
        const auto nonce = rpc::unguessable_id();
        return Visit{account, ask_who(issuer, callback, nonce), nonce};
      },
      on_page);
}

void Connect::come_back(const auth::Parameters& reply, std::string_view cookies, const OnPage& on_page) {
  const auto visit = visit_in(cookies);
  if (!visit || !reply.contains("state") || reply.at("state") != visit->authorization.state) {
    on_page({403, "This login has expired, or was begun in another browser. Open the link again."});
    return;
  }
  step(
      [visit = *visit, issuer = *gateway_.config().auth, reply]() -> std::optional<Visit> {
        if (visit.nonce.empty()) {
          auth::finish_login(visit.account, visit.authorization, reply);
          return std::nullopt;
        }
        check_identity(issuer, visit.authorization.redeem(courier_to(issuer), reply), visit.nonce,
                       visit.account.user);
        return Visit{
            visit.account, auth::begin_login(visit.account, visit.authorization.login.redirect_uri), {}};
      },
      on_page);
}

void Connect::step(std::function<std::optional<Visit>()> work, const OnPage& on_page) {
  ++working_;
  auth::attempt(gateway_.loop(), std::move(work),
                guard_([this, on_page](auth::Attempt<std::optional<Visit>>& done) {
                  --working_;
                  if (!done.value) {
                    on_page({403, "The login has failed: " + done.error + "."});
                    return;
                  }
                  const auto cookie = [this](const std::string& value, std::chrono::seconds lifetime) {
                    return fmt::format("Set-Cookie: {}={}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{}\r\n",
                                       cookie_name, value, lifetime.count(),
                                       base_().starts_with("https:") ? "; Secure" : "");
                  };
                  if (const auto& visit = *done.value) {
                    on_page({303, "See the issuer.",
                             fmt::format("Location: {}\r\n{}", visit->authorization.url,
                                         cookie(seal(*visit), time_for_step))});
                  } else {
                    gateway_.take_up_logins();
                    on_page({200, "You are logged in. This tab can be closed.", cookie("", 0s)});
                  }
                }));
}

}  // namespace front
