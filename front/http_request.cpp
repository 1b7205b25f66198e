// Takes each request on one connection to /mcp: checks its head, reads its message, and finds its era.
#include <fmt/ranges.h>

#include "front/http_front.hpp"
#include "front/monitor.hpp"
#include "rpc/assembler.hpp"
#include "rpc/crypto.hpp"

namespace front {
namespace {

using protocol::ErrorCode;
using protocol::Field;
using protocol::Json;
using protocol::Kind;
using protocol::Message;
using protocol::Method;

constexpr std::string_view metadata_path = "/.well-known/oauth-protected-resource";
constexpr std::string_view session_header = "mcp-session-id";
constexpr std::string_view version_header = "mcp-protocol-version";

Accepts accepts_of(const rpc::HttpHead& request) {
  const auto accept = request["accept"];
  const auto has = [&](std::string_view type) { return accept.find(type) != std::string_view::npos; };
  const bool anything = accept.empty() || has("*/*");
  return {anything || has("application/json") || has("application/*"),
          anything || has("text/event-stream") || has("text/*")};
}

// What the stateless era's headers say must be what the body says, since proxies act on them.
std::optional<std::string> mismatch_in(const rpc::HttpHead& head, const Message& request) {
  const auto differs = [&](std::string_view name, Json value) {
    return head.repeats(name) || !value.is(head[name]);
  };
  if (request[Field::protocol_version].is_string() &&
      differs(version_header, request[Field::protocol_version])) {
    return "MCP-Protocol-Version";
  }
  if (!request[Field::protocol_version].is(name_of(protocol::stateless_revision))) return std::nullopt;
  if (differs("mcp-method", request[Field::method])) return "Mcp-Method";
  const auto subject = info_of(request.method()).subject;
  if (subject == Field::none || !request[subject].is_string()) return std::nullopt;
  const auto name = rpc::decode_header_value(head["mcp-name"]);
  return name && !head.repeats("mcp-name") && request[subject].is(*name) ? std::nullopt
                                                                         : std::optional{"Mcp-Name"};
}

}  // namespace

class HttpRequest final : public rpc::HttpHandler, private rpc::MessageSink {
 public:
  HttpRequest(HttpFront& front, rpc::HttpConnection& connection)
      : front_{front}, connection_{connection}, body_{front.gateway_.budget()} {}

 private:
  void on_head(const rpc::HttpHead& head) override {
    let_go();
    body_.reset();
    is_page_ = false;
    headers_.clear();
    if (answer_probe(connection_, front_.is_ready()) || !admit(head)) return;

    accepts_ = accepts_of(head);
    if (head.method() == "POST") {
      begin_post(head);
    } else if (head.method() != "GET" && head.method() != "DELETE") {
      refuse(405, "Use POST, GET or DELETE.", "Allow: POST, GET, DELETE\r\n");
    } else if (head[version_header] == name_of(protocol::stateless_revision) || !head.find(session_header)) {
      refuse(405, "Without a session, only POST is served.", "Allow: POST\r\n");
    }
  }

  bool admit(const rpc::HttpHead& head) {
    const auto& access = front_.access_;
    const auto origin = head.find("origin");
    // A connection says the same each time, and what has been let in once need not be parsed or hashed again.
    const auto host = head["host"];
    const auto authorization = head["authorization"];
    const bool is_known = visitor_.client != nullptr && front_.gateway_.loop().read_at < trusted_until_ &&
                          admitted_at_ == front_.reloads_ && host == host_ &&
                          rpc::equal_in_constant_time(authorization, authorization_);
    if (head.repeats("host") || !(is_known || access.allows_host(host))) {
      return refuse(403, "This Host is not allowed. Add it to http.allowed_hosts, or set http.public_url.");
    }
    if (origin && !access.allows_origin(*origin, front_.server_.address().port)) {
      return refuse(403, "This Origin is not allowed. Add it to http.allowed_origins.");
    }
    if (origin) {
      headers_ = fmt::format(
          "Access-Control-Allow-Origin: {}\r\nVary: Origin\r\n"
          "Access-Control-Expose-Headers: Mcp-Session-Id, WWW-Authenticate\r\n",
          *origin);
    }
    if (serve_beside_mcp(head)) return false;
    if (head.path() != "/mcp" && head.path() != "/mcp/") return refuse(404, "MCP is served at /mcp.");
    if (origin && head.method() == "OPTIONS") {
      connection_.respond(
          204,
          fmt::format(
              "{}Access-Control-Allow-Methods: POST, GET, DELETE\r\nAccess-Control-Allow-Headers: {}\r\n",
              headers_, head["access-control-request-headers"]));
      return false;
    }
    return is_known || authenticate(head);
  }

  bool authenticate(const rpc::HttpHead& head) {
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
      return fmt::format("WWW-Authenticate: Bearer{}{}\r\n", parts.empty() ? "" : " ",
                         fmt::join(parts, ", "));
    };
    if (verdict.kind == Kind::no_rights) front_.gateway_.note_wrong_token("auth.rules");
    if (verdict.kind == Kind::invalid && head.find("authorization"))
      front_.gateway_.note_wrong_token("token");
    switch (verdict.kind) {
      case Kind::granted: break;
      case Kind::invalid:
        return refuse(
            401,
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

    visitor_ = {&front_.gateway_.client(verdict.grant.client), std::move(verdict.grant.profiles)};
    expires_ = verdict.grant.expires;
    trusted_until_ =
        std::min(expires_, rpc::Clock::now() + std::chrono::minutes{1});  // its key may be withdrawn
    admitted_at_ = front_.reloads_;
    host_ = head["host"];
    authorization_ = head["authorization"];
    connection_.charge_to(&visitor_.client->account);
    body_.charge_to(&visitor_.client->account);
    return true;
  }

  // What needs no token: the metadata that says where to get one, and the pages for users' logins.
  bool serve_beside_mcp(const rpc::HttpHead& head) {
    const auto& issuer = front_.gateway_.config().auth;
    if (!issuer) return false;
    if (head.path().starts_with("/connect/")) {
      front_.connect_.serve(
          head, guard_([this](const Connect::Page& page) {
            connection_.respond_text(
                page.status, page.text,
                page.headers + "Cache-Control: no-store\r\nReferrer-Policy: no-referrer\r\n");
          }));
      is_page_ = true;
      return true;
    }
    if (!head.path().starts_with(metadata_path)) return false;
    std::string scopes;
    for (const auto& scope : issuer->scopes) protocol::add_item(scopes, protocol::quote(scope));
    connection_.respond(
        200, headers_ + "Content-Type: application/json\r\n",
        fmt::format(
            R"({{"resource":{},"authorization_servers":[{}],"bearer_methods_supported":["header"]{}}})",
            protocol::quote(front_.public_url()), protocol::quote(issuer->issuer),
            scopes.empty() ? "" : R"(,"scopes_supported":[)" + scopes + ']'));
    return true;
  }

  // For a stream that has no end of its own. A call that was let in is let finish.
  void end_with_token() {
    if (expires_ == rpc::never) return;
    token_end_ = std::make_unique<rpc::Timer>(front_.gateway_.loop(), [this] { outlet_->cut_off(); });
    token_end_->at(expires_);
  }

  void begin_post(const rpc::HttpHead& head) {
    const auto coding = head["content-encoding"];
    if (!head.has_type("application/json") || !(coding.empty() || coding == "identity")) {
      refuse(415, "The body must be application/json, and not compressed.");
    } else if (!accepts_.json && !accepts_.events) {
      refuse(406, "Accept must allow application/json and text/event-stream.");
    } else if (head.length > front_.gateway_.budget().message) {
      refuse_unreadable(protocol::Flaw::too_large, {});
    } else {
      body_.expect(head.length.value_or(0));
    }
  }

  void on_body(std::string_view piece, bool last) override {
    if (is_page_) return;
    // A body that comes slowly must not outlast its token.
    if (admitted_at_ != front_.reloads_) {
      has_waited_ = true;
      if (!admit(connection_.request())) return;
    }
    if (connection_.request().method() != "POST") {
      if (last) get_or_delete();
    } else if (last) {
      if (!body_.finish(piece, *this)) refuse_unreadable(protocol::Flaw::not_json, {});
    } else if (body_.add(piece); body_.discarded() != nullptr) {
      on_unreadable(*body_.discarded());
      body_.reset();
    }
  }

  void get_or_delete() {
    const auto& head = connection_.request();
    auto* session = find_session({});
    if (session == nullptr) return;
    if (head.method() == "DELETE") {
      front_.close_session(head[session_header]);
      connection_.respond(200, headers_);
    } else if (!accepts_.events) {
      refuse(406, "Accept must allow text/event-stream.");
    } else if (outlet_ = session->stream_for(head["last-event-id"], connection_, headers_); !outlet_) {
      refuse(410, "That stream has ended, and nothing more of it is kept.");
    } else {
      end_with_token();
    }
  }

  void on_message(const Message& message) override {
    const auto& head = connection_.request();
    const bool is_request = message.kind() == Kind::request;
    const auto id = is_request ? message[Field::id] : Json{};
    const bool starts_work =
        message.kind() == Kind::batch || (is_request && !message.has(Field::request_state));
    if (front_.is_stopping_ || (front_.is_draining_ && starts_work)) {
      refuse(503, "The gateway is stopping, and has not run this request.", "Retry-After: 1\r\n", id);
    } else if (message.has(Field::protocol_version) ||
               head[version_header] == name_of(protocol::stateless_revision)) {
      receive_stateless(message, id);
    } else if (is_request && message.method() == Method::initialize) {
      initialize(message);
    } else if (auto* session = find_session(id)) {
      receive(*session, message, id);
    }
  }

  void receive_stateless(const Message& message, Json id) {
    if (message.kind() == Kind::notification) {
      connection_.respond(202, headers_);  // a call is cancelled by hanging up, so none has any effect
    } else if (message.kind() != Kind::request) {
      refuse(400, "In MCP 2026-07-28 a POST holds one request or notification.");
    } else if (const auto header = mismatch_in(connection_.request(), message)) {
      respond(400, id.text(),
              {ErrorCode::header_mismatch,
               fmt::format("The {} header must repeat what the body says.", *header)});
    } else if (message.method() == Method::listen && !accepts_.events) {
      refuse(406, "Accept must allow text/event-stream.", {}, id);
    } else {
      outlet_ = std::make_shared<HttpOutlet>(front_.gateway_.budget());
      outlet_->attach(connection_, accepts_, headers_);
      if (message.method() == Method::listen) end_with_token();
      front_.sessionless(visitor_).era.receive(message, outlet_);
    }
  }

  void initialize(const Message& request) {
    std::string id;
    auto* session = front_.open_session(visitor_, id);
    if (session == nullptr) {
      refuse(503, "The gateway has as many sessions as limits.sessions allows.", "Retry-After: 10\r\n",
             request[Field::id]);
      return;
    }
    headers_ += fmt::format("Mcp-Session-Id: {}\r\n", id);
    receive(*session, request, request[Field::id]);
  }

  void receive(HttpSession& session, const Message& message, Json id) {
    outlet_ = session.outlet_for(id);
    outlet_->attach(connection_, accepts_, headers_);
    if (session.era().receive(message, outlet_)) return;
    outlet_.reset();
    connection_.respond(202, headers_);
  }

  // Refuses the request if there is none.
  HttpSession* find_session(Json request_id) {
    const auto& head = connection_.request();
    const auto id = head.find(session_header);
    const auto version = head.find(version_header);
    auto* session = id ? front_.find_session(*id, visitor_) : nullptr;
    if (version && !protocol::handshake_revision_named(*version)) {
      refuse(400, "MCP-Protocol-Version names no revision that is known here.", {}, request_id);
      return nullptr;
    }
    if (!id) refuse(400, "Mcp-Session-Id is missing. Open a session with initialize first.", {}, request_id);
    if (id && session == nullptr)
      refuse(404, "That session has ended. Open another with initialize.", {}, request_id);
    return session;
  }

  void on_unreadable(const protocol::Remnant& remnant) override {
    const auto id = remnant.id();
    auto* session = front_.find_session(connection_.request()[session_header], visitor_);
    if (session != nullptr && !remnant.looks_like_request())
      session->era().on_unreadable_answer(Json{id}, remnant.flaw);
    front_.gateway_.note_refusal(*visitor_.client, remnant);
    refuse_unreadable(remnant.flaw, id);
  }

  void refuse_unreadable(protocol::Flaw flaw, std::string_view id) {
    respond(flaw == protocol::Flaw::too_large ? 413
            : flaw == protocol::Flaw::no_room ? 503
                                              : 400,
            id, error_for(flaw));
  }

  bool refuse(int status, const std::string& why, std::string_view more_headers = {}, Json id = {}) {
    headers_ += more_headers;
    respond(status, id.text(), {status >= 500 ? ErrorCode::internal_error : ErrorCode::invalid_request, why});
    return false;
  }

  void respond(int status, std::string_view id, const protocol::Error& error) {
    const auto text = protocol::error(id, error);
    protocol::Splice body{text};
    connection_.respond_json(status, headers_, body);
  }

  // Proxies and clients give up on a response that stays silent, and only a stream can be kept alive.
  void on_quiet() override {
    if (outlet_) outlet_->open_stream();
  }

  void on_closed() override {
    guard_.renew();
    let_go();
    body_.charge_to(nullptr);
    body_.reset();
  }

  void let_go() {
    token_end_.reset();
    if (const auto outlet = std::exchange(outlet_, nullptr)) outlet->detach(connection_);
  }

  HttpFront& front_;
  rpc::HttpConnection& connection_;
  rpc::Assembler body_;
  Visitor visitor_;
  rpc::TimePoint expires_;
  rpc::TimePoint trusted_until_;
  std::unique_ptr<rpc::Timer> token_end_;
  bool has_waited_ = false;
  bool is_page_ = false;
  std::uint64_t admitted_at_ = 0;
  std::string host_;
  std::string authorization_;
  Accepts accepts_;
  std::string headers_;
  std::shared_ptr<HttpOutlet> outlet_;
  rpc::Guard guard_;
};

std::unique_ptr<rpc::HttpHandler> make_http_handler(HttpFront& front, rpc::HttpConnection& connection) {
  return std::make_unique<HttpRequest>(front, connection);
}

}  // namespace front
