// Takes each request that is let in on one connection: reads its message, and finds its era and its session.
#include <fmt/format.h>

#include "front/http_door.hpp"
#include "front/monitor.hpp"
#include "rpc/assembler.hpp"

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

bool is_stateless(const rpc::HttpHead& request) {
  return request[version_header] == name_of(protocol::stateless_revision);
}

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
    const bool has_looked_up = std::exchange(has_looked_up_, false);
    is_admitted_ = !answer_probe(connection_, front_.is_ready()) && door_.admit(head);
    if (!is_admitted_ || (!has_looked_up && awaits_session(head))) return;
    accepts_ = accepts_of(head);
    if (head.method() == "POST") {
      begin_post(head);
    } else if (head.method() != "GET" && head.method() != "DELETE") {
      door_.refuse(405, "Use POST, GET or DELETE.", "Allow: POST, GET, DELETE\r\n");
    } else if (is_stateless(head) || !head.find(session_header)) {
      door_.refuse(405, "Without a session, only POST is served.", "Allow: POST\r\n");
    }
  }

  // The request waits while a session that is not held here is sought among the records.
  bool awaits_session(const rpc::HttpHead& head) {
    const auto id = head[session_header];
    is_session_unsure_ = false;
    if (id.empty() || front_.sessions_.find(id, door_.visitor()) != nullptr || is_stateless(head) ||
        front_.is_stopping_) {
      return false;
    }
    connection_.postpone();
    front_.sessions_.look_up(std::string{id}, door_.visitor(), guard_([this](bool is_sure) {
                               has_looked_up_ = true;
                               is_session_unsure_ = !is_sure;
                               connection_.retry_head();
                             }));
    return true;
  }

  // For a stream that has no end of its own. A call that was let in is let finish.
  void end_with_token() {
    if (door_.token_expiry() == rpc::never) return;
    token_end_ = std::make_unique<rpc::Timer>(front_.gateway_.loop(), [this] { outlet_->cut_off(); });
    token_end_->at(door_.token_expiry());
  }

  void begin_post(const rpc::HttpHead& head) {
    const auto coding = head["content-encoding"];
    if (!head.has_type("application/json") || !(coding.empty() || coding == "identity")) {
      door_.refuse(415, "The body must be application/json, and not compressed.");
    } else if (!accepts_.json && !accepts_.events) {
      door_.refuse(406, "Accept must allow application/json and text/event-stream.");
    } else if (head.length > front_.gateway_.budget().message) {
      refuse_unreadable(protocol::Flaw::too_large, {});
    } else {
      body_.expect(head.length.value_or(0));
    }
  }

  void on_body(std::string_view piece, bool last) override {
    if (!is_admitted_ || !door_.still_admits()) return;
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
      front_.sessions_.end(head[session_header], guard_([this] { connection_.respond(200, door_.headers); }));
    } else if (!accepts_.events) {
      door_.refuse(406, "Accept must allow text/event-stream.");
    } else if (outlet_ = session->stream_for(head["last-event-id"], connection_, door_.headers); !outlet_) {
      door_.refuse(410, "That stream has ended, and nothing more of it is kept.");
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
    if (front_.is_stopping_ || (front_.is_draining_ && starts_work && front_.gateway_.cluster() == nullptr)) {
      door_.refuse(503, "The gateway is stopping, and has not run this request.", "Retry-After: 1\r\n", id);
    } else if (message.has(Field::protocol_version) || is_stateless(head)) {
      receive_stateless(message, id);
    } else if (is_request && message.method() == Method::initialize) {
      initialize(message);
    } else if (auto* session = find_session(id)) {
      receive(*session, message, id);
    }
  }

  void receive_stateless(const Message& message, Json id) {
    if (message.kind() == Kind::notification) {
      connection_.respond(202, door_.headers);  // a call is cancelled by hanging up, so none has any effect
    } else if (message.kind() != Kind::request) {
      door_.refuse(400, "In MCP 2026-07-28 a POST holds one request or notification.");
    } else if (const auto header = mismatch_in(connection_.request(), message)) {
      door_.respond(400, id.text(),
                    {ErrorCode::header_mismatch,
                     fmt::format("The {} header must repeat what the body says.", *header)});
    } else if (message.method() == Method::listen && !accepts_.events) {
      door_.refuse(406, "Accept must allow text/event-stream.", {}, id);
    } else {
      outlet_ = std::make_shared<HttpOutlet>(front_.gateway_.budget());
      outlet_->attach(connection_, accepts_, door_.headers);
      if (message.method() == Method::listen) end_with_token();
      front_.sessionless(door_.visitor()).era.receive(message, outlet_);
    }
  }

  void initialize(const Message& request) {
    std::string id;
    auto* session = front_.sessions_.open(door_.visitor(), id);
    if (session == nullptr) {
      door_.refuse(503, "The gateway has as many sessions as limits.sessions or limits.memory allows.",
                   "Retry-After: 10\r\n", request[Field::id]);
      return;
    }
    door_.headers += fmt::format("Mcp-Session-Id: {}\r\n", id);
    receive(*session, request, request[Field::id]);
  }

  void receive(HttpSession& session, const Message& message, Json id) {
    outlet_ = session.outlet_for(id);
    outlet_->attach(connection_, accepts_, door_.headers);
    if (session.era().receive(message, outlet_)) return;
    outlet_.reset();
    connection_.respond(202, door_.headers);
  }

  // Refuses the request if there is none.
  HttpSession* find_session(Json request_id) {
    const auto& head = connection_.request();
    const auto id = head.find(session_header);
    const auto version = head.find(version_header);
    auto* session = id ? front_.sessions_.find(*id, door_.visitor()) : nullptr;
    if (version && !protocol::handshake_revision_named(*version)) {
      door_.refuse(400, "MCP-Protocol-Version names no revision that is known here.", {}, request_id);
      return nullptr;
    }
    if (!id)
      door_.refuse(400, "Mcp-Session-Id is missing. Open a session with initialize first.", {}, request_id);
    if (!id || session != nullptr) return session;
    if (is_session_unsure_ || front_.is_stopping_) {
      door_.refuse(
          503,
          "That session cannot be taken up now: Redis is down, the gateway is stopping, or it has as "
          "many sessions as it may. The request has not been run.",
          "Retry-After: 1\r\n", request_id);
    } else {
      door_.refuse(404, "That session has ended. Open another with initialize.", {}, request_id);
    }
    return session;
  }

  void on_unreadable(const protocol::Remnant& remnant) override {
    const auto id = remnant.id();
    auto* session = front_.sessions_.find(connection_.request()[session_header], door_.visitor());
    if (session != nullptr && !remnant.looks_like_request())
      session->era().on_unreadable_answer(Json{id}, remnant.flaw);
    front_.gateway_.note_refusal(*door_.visitor().client, remnant);
    refuse_unreadable(remnant.flaw, id);
  }

  void refuse_unreadable(protocol::Flaw flaw, std::string_view id) {
    door_.respond(flaw == protocol::Flaw::too_large ? 413
                  : flaw == protocol::Flaw::no_room ? 503
                                                    : 400,
                  id, error_for(flaw));
  }

  // Proxies and clients give up on a response that stays silent, and only a stream can be kept alive.
  void on_quiet() override {
    if (outlet_) outlet_->open_stream();
  }

  bool answers_after_input() const override { return !is_stateless(connection_.request()); }

  void on_closed() override {
    guard_.renew();
    door_.on_closed();
    let_go();
    body_.reset();
  }

  void let_go() {
    token_end_.reset();
    if (const auto outlet = std::exchange(outlet_, nullptr)) outlet->detach(connection_);
  }

  HttpFront& front_;
  rpc::HttpConnection& connection_;
  rpc::Assembler body_;
  HttpDoor door_{front_, connection_, body_};
  std::unique_ptr<rpc::Timer> token_end_;
  bool is_admitted_ = false;
  bool has_looked_up_ = false;
  bool is_session_unsure_ = false;
  Accepts accepts_;
  std::shared_ptr<HttpOutlet> outlet_;
  rpc::Guard guard_;
};

std::unique_ptr<rpc::HttpHandler> make_http_handler(HttpFront& front, rpc::HttpConnection& connection) {
  return std::make_unique<HttpRequest>(front, connection);
}

}  // namespace front
