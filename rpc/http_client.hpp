// HTTP requests toward one server, with redirects and gzip.
#pragma once

#include <filesystem>
#include <list>
#include <memory>
#include <string>

#include "protocol/buffer.hpp"
#include "rpc/gzip.hpp"
#include "rpc/http_pool.hpp"

namespace rpc {

class HttpClient {
 public:
  // `credentials` are header lines that go to the origin of `home` and nowhere else.
  HttpClient(Loop& loop, Url home, std::string credentials, std::filesystem::path ca_file);

  const Url& home() const { return home_; }
  // An OAuth token, which goes where the credentials go. Empty for none.
  void set_bearer(const std::string& token) {
    bearer_ = token.empty() ? "" : "Authorization: Bearer " + token + "\r\n";
  }
  // From here on it goes to no other origin than that of `home`, and no nearer than this.
  void confine(Reach least_reach) { least_reach_ = least_reach; }

 private:
  friend class HttpExchange;

  // Throws std::runtime_error for a proxy or a ca_file that cannot be used.
  HttpPool& pool_for(const Url& url);

  Loop& loop_;
  Url home_;
  std::string credentials_;
  std::string bearer_;
  std::optional<Reach> least_reach_;
  std::filesystem::path ca_file_;
  std::optional<Tls> tls_;  // made at first use: loading the authorities takes time and memory
  std::list<HttpPool> pools_;
};

struct HttpRequest {
  std::string_view method;  // a literal
  std::shared_ptr<const Url> url;
  std::string headers{};  // whole lines
  protocol::Buffer body{};
};

// One request and its response. Destroying it closes the connection, which is how a request is withdrawn.
class HttpExchange final : private PooledConnection::User {
 public:
  // It is never called from inside a call to the exchange, and must not destroy the exchange.
  class Listener {
   public:
    virtual void on_response(const HttpHead& head) = 0;
    // Pieces are decoded, and padded for simdjson. The last may be empty.
    virtual void on_body(std::string_view piece, bool last) = 0;
    virtual void on_failed(const std::string& error, bool request_was_sent) = 0;

   protected:
    ~Listener() = default;
  };

  HttpExchange(HttpClient& client, Listener& listener) : client_{client}, listener_{listener} {}
  ~HttpExchange() { stop(); }
  HttpExchange(const HttpExchange&) = delete;
  HttpExchange& operator=(const HttpExchange&) = delete;

  void start(HttpRequest request);
  // Sends the request again, after a failure before any response, or after a 401.
  void repeat() { connect(); }
  // After either of these the listener hears nothing more.
  void stop();
  void abandon_rest();

  // Where the request went in the end.
  const std::shared_ptr<const Url>& url() const { return request_.url; }

 private:
  void connect();
  void follow(std::string_view location);
  void fail_soon(std::string error, bool request_was_sent);

  void write_request(protocol::Buffer& out) override;
  void on_response_head(const HttpHead& head) override;
  void on_response_body(std::string_view piece, bool last) override;
  void on_failed(const std::string& error, bool request_was_sent) override;

  HttpClient& client_;
  Listener& listener_;
  HttpRequest request_;
  HttpPool* pool_ = nullptr;
  PooledConnection* connection_ = nullptr;
  std::unique_ptr<Gunzip> gunzip_;
  std::optional<Guard> guard_;
  int redirects_ = 0;
  bool listening_ = false;
};

}  // namespace rpc
