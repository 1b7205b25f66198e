#include "front/http_door.hpp"

#include <fmt/ranges.h>

#include "rpc/crypto.hpp"

namespace front {
namespace {

using protocol::ErrorCode;

constexpr std::string_view metadata_path = "/.well-known/oauth-protected-resource";

}  // namespace

bool HttpDoor::admit(const rpc::HttpHead& head) {
  headers.clear();
  const auto& access = front_.access_;
  const auto origin = head.find("origin");
  // A connection says the same each time, and what has been let in once need not be parsed or hashed again.
  const auto host = head["host"];
  const auto authorization = head["authorization"];
  const bool is_known = visitor_.client && front_.gateway_.loop().read_at < trusted_until_ &&
                        admitted_at_ == front_.reloads_ && host == host_ &&
                        rpc::equal_in_constant_time(authorization, authorization_);
  if (head.repeats("host") || !(is_known || access.allows_host(host))) {
    return refuse(403, "This Host is not allowed. Add it to http.allowed_hosts, or set http.public_url.");
  }
  if (origin && !access.allows_origin(*origin, front_.server_.address().port)) {
    return refuse(403, "This Origin is not allowed. Add it to http.allowed_origins.");
  }
  if (origin) {
    headers = fmt::format(
        "Access-Control-Allow-Origin: {}\r\nVary: Origin\r\n"
        "Access-Control-Expose-Headers: Mcp-Session-Id, WWW-Authenticate\r\n",
        *origin);
  }
  if (serve_beside_mcp(head)) return false;
  if (head.path() != "/mcp" && head.path() != "/mcp/") return refuse(404, "MCP is served at /mcp.");
  if (origin && head.method() == "OPTIONS") {
    connection_.respond(
        204, fmt::format(
                 "{}Access-Control-Allow-Methods: POST, GET, DELETE\r\nAccess-Control-Allow-Headers: {}\r\n",
                 headers, head["access-control-request-headers"]));
    return false;
  }
  return is_known || authenticate(head);
}

bool HttpDoor::authenticate(const rpc::HttpHead& head) {
  using Kind = auth::Verdict::Kind;
  auto verdict = front_.access_.check(head["authorization"], std::exchange(has_waited_, false));
  const auto& issuer = front_.gateway_.config().auth;
  // RFC 6750 gives no error code to a request that has not tried.
  const auto challenge = [&](std::string_view error) {
    std::vector<std::string> parts;
    if (head.find("authorization")) parts.push_back(fmt::format(R"(error="{}")", error));
    if (issuer)
      parts.push_back(fmt::format(R"(resource_metadata="{}{}")", front_.public_base(), metadata_path));
    if (issuer && !issuer->scopes.empty())
      parts.push_back(fmt::format(R"(scope="{}")", fmt::join(issuer->scopes, " ")));
    return fmt::format("WWW-Authenticate: Bearer{}{}\r\n", parts.empty() ? "" : " ", fmt::join(parts, ", "));
  };
  if (verdict.kind == Kind::no_rights) front_.gateway_.note_wrong_token("auth.rules");
  if (verdict.kind == Kind::invalid && head.find("authorization")) front_.gateway_.note_wrong_token("token");
  switch (verdict.kind) {
    case Kind::granted: break;
    case Kind::invalid:
      return refuse(401,
                    verdict.why.empty()
                        ? "This gateway needs \"Authorization: Bearer\" and the token of one of its clients."
                        : fmt::format("The token is refused: {}.", verdict.why),
                    challenge("invalid_token"));
    case Kind::no_rights:
      return refuse(403, "The token is valid, but no rule of the gateway gives it anything.",
                    challenge("insufficient_scope"));
    case Kind::keys_unavailable:
      return refuse(503, "The issuer's keys cannot be fetched.", "Retry-After: 5\r\n");
    case Kind::keys_awaited:
      connection_.postpone();
      front_.access_.await_keys(guard_([this] {
        has_waited_ = true;
        connection_.retry_head();
      }));
      return false;
  }

  auto client = front_.gateway_.client(verdict.grant.client);
  connection_.charge_to(&client->account);
  body_.charge_to(&client->account);
  visitor_ = {std::move(client), std::move(verdict.grant.profiles)};
  expires_ = verdict.grant.expires;
  trusted_until_ =
      std::min(expires_, rpc::Clock::now() + std::chrono::minutes{1});  // its key may be withdrawn
  admitted_at_ = front_.reloads_;
  host_ = head["host"];
  authorization_ = head["authorization"];
  return true;
}

// What needs no token: the metadata that says where to get one, and the pages for users' logins.
bool HttpDoor::serve_beside_mcp(const rpc::HttpHead& head) {
  const auto& issuer = front_.gateway_.config().auth;
  if (!issuer) return false;
  if (head.path().starts_with("/connect/")) {
    front_.connect_.serve(head, guard_([this](const Connect::Page& page) {
                            connection_.respond_text(
                                page.status, page.text,
                                page.headers + "Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n");
                          }));
    return true;
  }
  if (!head.path().starts_with(metadata_path)) return false;
  std::string scopes;
  for (const auto& scope : issuer->scopes) protocol::add_item(scopes, protocol::quote(scope));
  connection_.respond(
      200, headers + "Content-Type: application/json\r\n",
      fmt::format(R"({{"resource":{},"authorization_servers":[{}],"bearer_methods_supported":["header"]{}}})",
                  protocol::quote(front_.public_url()), protocol::quote(issuer->issuer),
                  scopes.empty() ? "" : R"(,"scopes_supported":[)" + scopes + ']'));
  return true;
}

bool HttpDoor::still_admits() {
  if (admitted_at_ == front_.reloads_) return true;
  has_waited_ = true;
  return admit(connection_.request());
}

bool HttpDoor::refuse(int status, const std::string& why, std::string_view more_headers, protocol::Json id) {
  headers += more_headers;
  respond(status, id.text(), {status >= 500 ? ErrorCode::internal_error : ErrorCode::invalid_request, why});
  return false;
}

void HttpDoor::respond(int status, std::string_view id, const protocol::Error& error) {
  const auto text = protocol::error(id, error);
  protocol::Splice body{text};
  connection_.respond_json(status, headers, body);
}

}  // namespace front
