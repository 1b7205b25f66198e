// The kept-alive connections to one origin, made through a proxy and TLS where those apply.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "rpc/http_reader.hpp"
#include "rpc/stream.hpp"
#include "rpc/tcp.hpp"
#include "rpc/tls.hpp"

namespace rpc {

class HttpPool;

// Carries one request at a time.
class PooledConnection final : private Stream::Listener, private HttpReader::Listener {
 public:
  class User {
   public:
    // Appends the request, when the connection is ready for it.
    virtual void write_request(protocol::Buffer& out) = 0;
    virtual void on_response_head(const HttpHead& head) = 0;
    // By the last piece, or a failure, the user has lost the connection.
    virtual void on_response_body(std::string_view piece, bool last) = 0;
    virtual void on_failed(const std::string& error, bool request_was_sent) = 0;

   protected:
    ~User() = default;
  };

  explicit PooledConnection(HttpPool& pool);

  // The user lets go before the response has ended.
  void close();
  // The user has what it needs. If the response ends promptly, the connection is used again.
  void abandon_rest();

 private:
  friend class HttpPool;
  enum class Phase : std::uint8_t { dialing, tunnelling, busy, idle, closed };

  void on_dialed(os::Fd socket, const std::string& error);
  void open(os::Fd socket, bool with_tls);
  void send();
  void rest();
  void fail(const std::string& error);

  void on_bytes(std::string_view bytes) override;
  void on_end(const std::string& error) override;
  void on_head(const HttpHead& head) override;
  void on_body(std::string_view piece, bool last) override;
  void on_malformed(int status, const std::string& reason) override;

  HttpPool& pool_;
  std::list<std::shared_ptr<PooledConnection>>::iterator place_;
  User* user_ = nullptr;
  std::optional<Stream> stream_;
  HttpReader reader_{HttpReader::Reads::responses, *this};
  Timer expiry_;
  Guard guard_;
  Phase phase_ = Phase::dialing;
  std::uint64_t written_before_ = 0;
  TimePoint idle_since_;
};

class HttpPool {
 public:
  HttpPool(Loop& loop, Url origin, std::optional<Url> proxy, std::optional<Tls> tls, Reach least_reach);
  ~HttpPool();

  PooledConnection& take(PooledConnection::User& user);

  const Url& origin() const { return origin_; }
  // Without TLS there is no tunnel: requests go to the proxy, with whole URLs and these headers.
  bool asks_proxy() const { return proxy_ && !tls_; }
  const std::string& proxy_headers() const { return proxy_headers_; }

 private:
  friend class PooledConnection;
  using Connections = std::list<std::shared_ptr<PooledConnection>>;

  Loop& loop_;
  Url origin_;
  std::optional<Url> proxy_;
  std::string proxy_headers_;
  std::optional<Tls> tls_;
  Dialer dialer_;
  Connections busy_;
  Connections idle_;  // the most recently used last

  // A request that meets the server's close on the way may have run, and so must fail. Hence connections
  // retire before the 5 s of Node and uvicorn, and sooner once this server is seen to close them sooner.
  Duration idle_time_ = std::chrono::seconds{4};
};

}  // namespace rpc
