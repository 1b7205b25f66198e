#include "rpc/http_pool.hpp"

#include <fmt/format.h>

#include <charconv>

#include "rpc/base64.hpp"

namespace rpc {
namespace {

using namespace std::chrono_literals;

// From "Keep-Alive: timeout=5, max=100", with a margin.
std::optional<Duration> promised_idle_time(const HttpHead& head) {
  constexpr std::string_view key = "timeout=";
  const auto value = head["keep-alive"];
  const auto at = value.find(key);
  int seconds = 0;
  if (at == std::string_view::npos ||
      std::from_chars(value.begin() + at + key.size(), value.end(), seconds).ec != std::errc{}) {
    return std::nullopt;
  }
  const Duration promised = std::chrono::seconds{std::clamp(seconds, 0, 60)};
  return std::max(promised - 1s, promised / 2);
}

}  // namespace

PooledConnection::PooledConnection(HttpPool& pool)
    : pool_{pool}, expiry_{pool.loop_, [this] { fail("the proxy did not answer"); }} {
  pool_.dialer_.dial(
      guard_([this](os::Fd socket, const std::string& error) { on_dialed(std::move(socket), error); }));
}

void PooledConnection::on_dialed(os::Fd socket, const std::string& error) {
  if (!socket) {
    fail(pool_.proxy_ ? fmt::format("proxy {}: {}", pool_.proxy_->origin(), error) : error);
  } else if (pool_.proxy_ && pool_.tls_) {
    phase_ = Phase::tunnelling;
    open(std::move(socket), false);
    reader_.expect_no_body();
    stream_->out().append(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n",
                                      pool_.origin_.address.text(), pool_.proxy_headers_));
    expiry_.in(15s);
  } else {
    open(std::move(socket), pool_.tls_.has_value());
    send();
  }
}

void PooledConnection::open(os::Fd socket, bool with_tls) {
  auto tls = with_tls ? pool_.tls_->connect(socket.get(), pool_.origin_.address) : nullptr;
  stream_.emplace(pool_.loop_, std::move(socket), static_cast<Stream::Listener&>(*this), std::move(tls));
  stream_->start_reading();
}

void PooledConnection::send() {
  phase_ = Phase::busy;
  expiry_.cancel();
  written_before_ = stream_->written();
  user_->write_request(stream_->out());
}

void PooledConnection::on_bytes(std::string_view bytes) {
  if (phase_ == Phase::idle) close();  // a server may say 408 before it hangs up
  if (phase_ != Phase::closed) reader_.feed(bytes);
}

void PooledConnection::on_end(const std::string& error) {
  if (phase_ == Phase::idle) {
    // A close that comes at once is a restart or a limit on requests, and says nothing of the timeout.
    const auto lasted = Clock::now() - idle_since_;
    if (lasted > 400ms) pool_.idle_time_ = std::min(pool_.idle_time_, lasted / 2);
  } else if (phase_ == Phase::busy && error.empty()) {
    reader_.end_of_input();
  }
  fail(error.empty() ? "the connection was closed" : error);
}

void PooledConnection::on_head(const HttpHead& head) {
  if (phase_ == Phase::busy && user_ != nullptr && head.status >= 200) user_->on_response_head(head);
}

void PooledConnection::on_body(std::string_view piece, bool last) {
  if (phase_ == Phase::closed) return;
  const auto status = reader_.head().status;
  if (status < 200) {
    reader_.next();
  } else if (phase_ == Phase::tunnelling && status < 300) {
    reader_.next();
    open(stream_->release(), true);
    send();
  } else if (phase_ == Phase::tunnelling) {
    fail(fmt::format("proxy {} refused the tunnel with HTTP {}", pool_.proxy_->origin(), status));
  } else if (phase_ == Phase::idle) {
    close();
  } else {
    auto* user = user_;
    if (last) rest();
    if (user != nullptr) user->on_response_body(piece, last);
  }
}

void PooledConnection::on_malformed(int /*status*/, const std::string& reason) {
  fail("the answer is not HTTP/1.1: " + reason);
}

void PooledConnection::rest() {
  if (!reader_.head().keep_alive || stream_->backlog() > 0) {
    close();
    return;
  }
  user_ = nullptr;
  phase_ = Phase::idle;
  pool_.idle_.splice(pool_.idle_.end(), pool_.busy_, place_);
  idle_since_ = pool_.loop_.read_at;
  expiry_.at(idle_since_ + promised_idle_time(reader_.head()).value_or(pool_.idle_time_));
  reader_.next();
}

void PooledConnection::abandon_rest() {
  user_ = nullptr;
  expiry_.in(1s);
}

void PooledConnection::fail(const std::string& error) {
  auto* user = user_;
  const bool sent = phase_ == Phase::busy && stream_->written() > written_before_;
  close();
  if (user != nullptr) user->on_failed(error, sent);
}

void PooledConnection::close() {
  if (phase_ == Phase::closed) return;
  user_ = nullptr;
  guard_.renew();
  expiry_.cancel();
  stream_.reset();
  pool_.loop_.retire(*place_);
  (std::exchange(phase_, Phase::closed) == Phase::idle ? pool_.idle_ : pool_.busy_).erase(place_);
}

HttpPool::HttpPool(Loop& loop, Url origin, std::optional<Url> proxy, std::optional<Tls> tls,
                   Reach least_reach)
    : loop_{loop},
      origin_{std::move(origin)},
      proxy_{std::move(proxy)},
      tls_{std::move(tls)},
      dialer_{loop, proxy_ ? proxy_->address : origin_.address, proxy_ ? Reach::this_machine : least_reach} {
  if (proxy_ && !proxy_->credentials.empty()) {
    proxy_headers_ = fmt::format("Proxy-Authorization: Basic {}\r\n", to_base64(proxy_->credentials));
  }
}

HttpPool::~HttpPool() {
  for (auto* connections : {&busy_, &idle_}) {
    while (!connections->empty()) connections->front()->close();
  }
}

PooledConnection& HttpPool::take(PooledConnection::User& user) {
  const bool reuse = !idle_.empty();
  if (reuse) {
    busy_.splice(busy_.end(), idle_, std::prev(idle_.end()));
  } else {
    busy_.push_back(std::make_shared<PooledConnection>(*this));
  }
  auto& connection = *busy_.back();
  connection.place_ = std::prev(busy_.end());
  connection.user_ = &user;
  if (reuse) connection.send();
  return connection;
}

}  // namespace rpc
