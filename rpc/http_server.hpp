// Serves HTTP/1.1: one request at a time on each connection, answered whole or as an event stream.
#pragma once

#include <boost/intrusive/list.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include "protocol/splice.hpp"
#include "rpc/http_reader.hpp"
#include "rpc/stream.hpp"
#include "rpc/tcp.hpp"
#include "rpc/tls.hpp"

namespace rpc {

class HttpServer;

// One for each connection. A request may be answered as soon as its head is in, and its body is then skipped.
class HttpHandler {
 public:
  virtual ~HttpHandler() = default;
  virtual void on_head(const HttpHead& request) = 0;
  virtual void on_body(std::string_view /*piece*/, bool /*last*/) {}
  // A request has waited 15 seconds with nothing written.
  virtual void on_quiet() {}
  // Whether a client that stops writing is still answered. Otherwise it is taken to have hung up.
  virtual bool answers_after_input() const { return false; }
  // The connection is gone and must not be used again.
  virtual void on_closed() {}
};

// `headers` are whole lines, each ending in CRLF.
class HttpConnection final : public boost::intrusive::list_base_hook<>,
                             private Stream::Listener,
                             private HttpReader::Listener {
 public:
  HttpConnection(HttpServer& server, os::Fd socket);

  const HttpHead& request() const { return reader_.head(); }

  // From inside on_head(): nothing more is read until the handler has been given the head again by
  // retry_head().
  void postpone();
  void retry_head();

  void respond(int status, std::string_view headers = {}, std::string_view body = {});
  void respond_json(int status, std::string_view headers, protocol::Splice& body);
  void respond_text(int status, std::string_view text, std::string_view headers = {});

  void open_events(std::string_view headers);
  void send_event(std::string_view id, protocol::Splice& data);
  void close_events();
  bool is_streaming() const { return streaming_; }

  std::size_t backlog() const { return stream_.backlog(); }
  void charge_to(protocol::Account* account) { stream_.charge_to(account); }
  // Drops the connection and all that is unsent.
  void abort();
  // The same, from the loop, for a caller that cannot take on_closed() now.
  void abort_soon();

 private:
  friend class HttpServer;
  enum class Phase : std::uint8_t { idle, reading, handling, lingering, closed };

  void on_bytes(std::string_view bytes) override;
  void on_end(const std::string& error) override;
  void on_flushed() override;
  void on_head(const HttpHead& head) override;
  void on_body(std::string_view piece, bool last) override;
  void on_malformed(int status, const std::string& reason) override;
  void on_timer();
  void hand_over_head();

  protocol::Buffer& write_head(int status, std::string_view headers, std::string_view more_headers,
                               std::optional<std::size_t> length);
  protocol::Buffer& begin_chunk(std::size_t size);
  void end_chunk();
  void refuse_and_close(int status, std::string_view text);
  void finish_exchange();

  HttpServer& server_;
  Stream stream_;
  HttpReader reader_{HttpReader::Reads::requests, *this};
  Timer timer_;
  std::unique_ptr<HttpHandler> handler_;
  bool is_surplus_;
  Phase phase_ = Phase::idle;
  bool is_postponed_ = false;
  bool answered_ = false;
  bool streaming_ = false;
  bool chunked_ = false;
  bool last_request_ = false;
};

class HttpServer {
 public:
  using MakeHandler = std::function<std::unique_ptr<HttpHandler>(HttpConnection&)>;

  // Throws CannotListen.
  HttpServer(Loop& loop, const Address& address, std::optional<Tls> tls, MakeHandler make_handler);
  ~HttpServer();

  const Address& address() const { return acceptor_.address(); }

  // For the connections to come, as when a certificate has been renewed.
  void set_tls(std::optional<Tls> tls) { tls_ = std::move(tls); }

  // From here on each answer closes its connection. One that is idle may bring a last request for so long.
  void stop_listening(Duration time_for_last_request);
  // Whether any connection but an event stream's is still open for a request or its answer.
  bool has_exchanges() const;
  // The same with a short wait, and runs the task when no connection is left.
  void drain(Task on_drained);

 private:
  friend class HttpConnection;

  void accept(os::Fd socket);
  void remove(HttpConnection& connection);

  Loop& loop_;
  std::optional<Tls> tls_;
  MakeHandler make_handler_;
  Acceptor acceptor_;
  std::size_t most_connections_;
  boost::intrusive::list<HttpConnection> connections_;  // owned
  std::optional<Duration> time_for_last_request_;
  Task on_drained_;
};

}  // namespace rpc
