#include "rpc/http_server.hpp"

#include <fmt/compile.h>

#include <boost/beast/http/status.hpp>

#include "os/self.hpp"

namespace rpc {
namespace {

using namespace std::chrono_literals;

constexpr auto time_for_head = 10s;
constexpr auto time_between_pieces = 30s;
constexpr auto time_between_requests = 2min;  // longer than clients and load balancers keep a connection
constexpr auto time_between_keep_alives = 15s;
constexpr auto time_to_linger = 2s;
constexpr auto time_when_draining = 250ms;  // a request may be on its way already
constexpr std::size_t largest_skipped_body = 64 * 1024;

template <class Format, class... Values>
void append_formatted(protocol::Buffer& out, const Format& format, const Values&... values) {
  std::array<char, 96> text;
  out.append({text.data(), fmt::format_to(text.data(), format, values...)});
}

}  // namespace

HttpConnection::HttpConnection(HttpServer& server, os::Fd socket)
    : server_{server},
      stream_{[&] {
        auto tls = server.tls_ ? server.tls_->accept(socket.get()) : nullptr;
        return Stream{server.loop_, std::move(socket), *this, std::move(tls)};
      }()},
      timer_{server.loop_, [this] { on_timer(); }},
      handler_{server.make_handler_(*this)},
      is_surplus_{server.connections_.size() >= server.most_connections_} {
  timer_.in(time_for_head);
  stream_.start_reading();
}

void HttpConnection::on_bytes(std::string_view bytes) {
  if (phase_ >= Phase::lingering) return;
  const bool began = phase_ == Phase::idle && !reader_.in_message();
  reader_.feed(bytes);
  if (phase_ == Phase::idle && began && reader_.in_message()) timer_.in(time_for_head);
  if (phase_ == Phase::reading) timer_.in(time_between_pieces);
  // Reading goes on during a request so that a close is seen, but requests sent ahead must wait.
  if (phase_ == Phase::handling && reader_.held() > largest_http_head) stream_.pause_reading();
}

void HttpConnection::on_end(const std::string& error) {
  const bool is_owed_answer = error.empty() && phase_ == Phase::handling && !answered_ && !streaming_ &&
                              handler_->answers_after_input();
  if (is_owed_answer || (answered_ && phase_ < Phase::lingering && stream_.backlog() > 0)) {
    last_request_ = true;  // it has only stopped writing; a failed write leaves no backlog
  } else {
    abort();
  }
}

void HttpConnection::on_head(const HttpHead& head) {
  if (phase_ != Phase::idle) return;
  phase_ = Phase::reading;
  last_request_ = !head.keep_alive;
  if (is_surplus_) {
    refuse_and_close(503, "The gateway has as many connections as its limit on open files allows.");
    return;
  }
  hand_over_head();
}

void HttpConnection::postpone() {
  is_postponed_ = true;
  reader_.pause();
  stream_.pause_reading();
}

void HttpConnection::retry_head() {
  if (phase_ != Phase::reading) return;
  is_postponed_ = false;
  hand_over_head();
  if (is_postponed_) return;
  stream_.start_reading();
  reader_.resume();
}

void HttpConnection::hand_over_head() {
  handler_->on_head(request());
  if (!answered_ && !is_postponed_ && same_ignoring_case(request()["expect"], "100-continue")) {
    stream_.out().append("HTTP/1.1 100 Continue\r\n\r\n");
  }
}

void HttpConnection::on_body(std::string_view piece, bool last) {
  if (phase_ != Phase::reading) return;
  if (last) {
    phase_ = Phase::handling;
    timer_.at(roughly_now() + time_between_keep_alives);
  }
  if (!answered_) {
    handler_->on_body(piece, last);
  } else if (last && stream_.backlog() == 0) {
    finish_exchange();
  }
}

void HttpConnection::on_malformed(int status, const std::string& reason) {
  refuse_and_close(status, "The request is not valid HTTP/1.1: " + reason + ".");
}

void HttpConnection::refuse_and_close(int status, std::string_view text) {
  if (phase_ >= Phase::lingering) return;
  last_request_ = true;
  phase_ = Phase::handling;
  if (answered_) {
    stream_.out();
  } else {
    respond_text(status, text);
  }
}

void HttpConnection::on_timer() {
  if (phase_ == Phase::handling) {
    timer_.in(time_between_keep_alives);
    if (answered_) return;
    if (!streaming_) handler_->on_quiet();
    if (streaming_ && stream_.backlog() == 0) {
      constexpr std::string_view comment = ": keep-alive\n\n";
      begin_chunk(comment.size()).append(comment);
      end_chunk();
    }
  } else if (phase_ < Phase::handling && reader_.in_message() && !answered_) {
    refuse_and_close(408, "The request came too slowly.");
  } else {
    abort();
  }
}

protocol::Buffer& HttpConnection::write_head(int status, std::string_view headers,
                                             std::string_view more_headers,
                                             std::optional<std::size_t> length) {
  const auto& head = request();
  const bool may_have_body = head.length || head.find("transfer-encoding");
  const bool cannot_skip_body =
      phase_ == Phase::reading && may_have_body &&
      (head.length.value_or(largest_skipped_body) >= largest_skipped_body || head.find("expect"));
  chunked_ = !length && head.version >= 11;
  last_request_ = last_request_ || cannot_skip_body || server_.time_for_last_request_ || head.version < 11;

  auto& out = stream_.out();
  out.reserve(headers.size() + more_headers.size() + length.value_or(0) + 128);
  const auto reason = boost::beast::http::obsolete_reason(static_cast<boost::beast::http::status>(status));
  append_formatted(out, FMT_COMPILE("HTTP/1.1 {} {}\r\n"), status, std::string_view{reason});
  out.append(headers);
  out.append(more_headers);
  if (last_request_) out.append("Connection: close\r\n");
  if (chunked_) out.append("Transfer-Encoding: chunked\r\n");
  if (length && status != 204) append_formatted(out, FMT_COMPILE("Content-Length: {}\r\n"), *length);
  out.append("\r\n");
  answered_ = length.has_value();
  return out;
}

void HttpConnection::respond(int status, std::string_view headers, std::string_view body) {
  auto& out = write_head(status, headers, {}, body.size());
  if (request().method() != "HEAD") out.append(body);
}

void HttpConnection::respond_json(int status, std::string_view headers, protocol::Splice& body) {
  auto& out = write_head(status, "Content-Type: application/json\r\n", headers, body.size());
  if (request().method() != "HEAD") body.append_to(out);
}

void HttpConnection::respond_text(int status, std::string_view text, std::string_view headers) {
  respond(
      status,
      std::string{headers} + "Content-Type: text/plain; charset=utf-8\r\nX-Content-Type-Options: nosniff\r\n",
      std::string{text} + '\n');
}

void HttpConnection::open_events(std::string_view headers) {
  write_head(
      200,
      "Content-Type: text/event-stream\r\nCache-Control: no-cache, no-transform\r\nX-Accel-Buffering: no\r\n",
      headers, std::nullopt);
  streaming_ = true;
}

protocol::Buffer& HttpConnection::begin_chunk(std::size_t size) {
  auto& out = stream_.out();
  out.reserve(size + 32);
  if (chunked_) append_formatted(out, FMT_COMPILE("{:x}\r\n"), size);
  return out;
}

void HttpConnection::end_chunk() {
  if (chunked_) stream_.out().append("\r\n");
}

void HttpConnection::send_event(std::string_view id, protocol::Splice& data) {
  const std::array<std::string_view, 3> lead{id.empty() ? "" : "id: ", id,
                                             id.empty() ? "data: " : "\ndata: "};
  auto& out = begin_chunk(lead[0].size() + lead[1].size() + lead[2].size() + data.size() + 2);
  for (const auto part : lead) out.append(part);
  data.append_to(out);
  out.append("\n\n");
  end_chunk();
}

void HttpConnection::close_events() {
  stream_.out().append(chunked_ ? "0\r\n\r\n" : "");
  streaming_ = false;
  answered_ = true;
}

// The next request waits for this answer to be sent, so a client that does not read cannot pile them up.
void HttpConnection::on_flushed() {
  if (answered_ && (phase_ == Phase::handling || (phase_ == Phase::reading && last_request_)))
    finish_exchange();
}

void HttpConnection::finish_exchange() {
  stream_.start_reading();
  if (last_request_) {
    // Closing with unread input would reset the connection, and the answer might be lost.
    phase_ = Phase::lingering;
    stream_.end_output();
    timer_.in(server_.on_drained_ ? Duration{time_when_draining} : time_to_linger);
    return;
  }
  phase_ = Phase::idle;
  answered_ = false;
  timer_.at(roughly_now() + server_.time_for_last_request_.value_or(time_between_requests));
  reader_.next();
}

void HttpConnection::abort_soon() {
  phase_ = std::max(phase_, Phase::lingering);
  timer_.in(0s);
}

void HttpConnection::abort() {
  if (std::exchange(phase_, Phase::closed) == Phase::closed) return;
  timer_.cancel();
  stream_.charge_to(nullptr);
  handler_->on_closed();
  server_.remove(*this);
}

HttpServer::HttpServer(Loop& loop, const Address& address, std::optional<Tls> tls, MakeHandler make_handler)
    : loop_{loop},
      tls_{std::move(tls)},
      make_handler_{std::move(make_handler)},
      acceptor_{loop, address, [this](os::Fd socket) { accept(std::move(socket)); }},
      // The rest are for children, servers, and the connections that are being refused.
      most_connections_{os::descriptor_limit() / 3 * 2} {}

HttpServer::~HttpServer() {
  on_drained_ = nullptr;
  while (!connections_.empty()) connections_.front().abort();
}

void HttpServer::accept(os::Fd socket) {
  if (connections_.size() >= most_connections_ + most_connections_ / 8) return;
  connections_.push_back(*new HttpConnection{*this, std::move(socket)});
}

void HttpServer::remove(HttpConnection& connection) {
  connections_.erase(connections_.iterator_to(connection));
  loop_.retire(std::shared_ptr<HttpConnection>{&connection});
  loop_.tidy_soon();
  if (on_drained_ && connections_.empty()) loop_.post(on_drained_);
}

void HttpServer::stop_listening(Duration time_for_last_request) {
  time_for_last_request_ = time_for_last_request;
  acceptor_.close();
  for (auto& connection : connections_) {
    if (connection.phase_ == HttpConnection::Phase::idle) connection.timer_.in(time_for_last_request);
  }
}

bool HttpServer::has_exchanges() const {
  return std::ranges::any_of(connections_, [](const HttpConnection& connection) {
    return connection.phase_ < HttpConnection::Phase::lingering && !connection.streaming_;
  });
}

void HttpServer::drain(Task on_drained) {
  stop_listening(time_when_draining);
  on_drained_ = std::move(on_drained);
  if (connections_.empty()) loop_.post(on_drained_);
}

}  // namespace rpc
