// Takes each request on one connection to /mcp: checks its head, reads its message, and finds its era.
#include <fmt/format.h>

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
    const bool is_known = client_ != nullptr && admitted_at_ == front_.reloads_ && host == host_ &&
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
    if (head.path() != "/mcp" && head.path() != "/mcp/") return refuse(404, "MCP is served at /mcp.");
    if (origin && head.method() == "OPTIONS") {
      connection_.respond(
          204,
          fmt::format(
              "{}Access-Control-Allow-Methods: POST, GET, DELETE\r\nAccess-Control-Allow-Headers: {}\r\n",
              headers_, head["access-control-request-headers"]));
      return false;
    }
    if (is_known) return true;
    const auto* name = access.client_for(authorization);
    if (name == nullptr) {
      return refuse(401, "This gateway needs \"Authorization: Bearer\" and the token of one of its clients.",
                    head.find("authorization") ? "WWW-Authenticate: Bearer error=\"invalid_token\"\r\n"
                                               : "WWW-Authenticate: Bearer\r\n");
    }
    client_ = &front_.gateway_.client(*name);
    admitted_at_ = front_.reloads_;
    host_ = host;
    authorization_ = authorization;
    connection_.charge_to(&client_->account);
    body_.charge_to(&client_->account);
    return true;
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
    // A body that comes slowly must not outlast its token.
    if (admitted_at_ != front_.reloads_ && !admit(connection_.request())) return;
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
    } else if (!(outlet_ = session->stream_for(head["last-event-id"], connection_, headers_))) {
      refuse(410, "That stream has ended, and nothing more of it is kept.");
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
      front_.sessionless(*client_).era.receive(message, outlet_);
    }
  }

  void initialize(const Message& request) {
    std::string id;
    auto* session = front_.open_session(*client_, id);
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
    auto* session = id ? front_.find_session(*id, *client_) : nullptr;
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
    auto* session = front_.find_session(connection_.request()[session_header], *client_);
    if (session != nullptr && !remnant.looks_like_request())
      session->era().on_unreadable_answer(Json{id}, remnant.flaw);
    front_.gateway_.note_refusal(*client_, remnant);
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
    let_go();
    body_.charge_to(nullptr);
    body_.reset();
  }

  void let_go() {
    if (const auto outlet = std::exchange(outlet_, nullptr)) outlet->detach(connection_);
  }

  HttpFront& front_;
  rpc::HttpConnection& connection_;
  rpc::Assembler body_;
  gateway::Client* client_ = nullptr;
  std::uint64_t admitted_at_ = 0;
  std::string host_;
  std::string authorization_;
  Accepts accepts_;
  std::string headers_;
  std::shared_ptr<HttpOutlet> outlet_;
};

std::unique_ptr<rpc::HttpHandler> make_http_handler(HttpFront& front, rpc::HttpConnection& connection) {
  return std::make_unique<HttpRequest>(front, connection);
}

}  // namespace front
