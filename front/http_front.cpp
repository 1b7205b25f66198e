#include "front/http_front.hpp"

#include <fmt/format.h>

namespace front {
namespace {

using namespace std::chrono_literals;

constexpr auto time_to_flush = 2s;
// Longer than deploy/nginx.conf keeps an idle connection, so that no request meets one that is closing.
constexpr auto time_for_last_request = 2s;
constexpr auto time_between_checks = 20ms;

std::optional<rpc::Tls> tls_for(const config::Http& http) try {
  return http.tls ? std::optional{rpc::Tls::for_server(http.tls->chain, http.tls->key)} : std::nullopt;
} catch (const std::runtime_error& error) {
  throw config::Error{fmt::format("http.tls: {}.", error.what())};
}

}  // namespace

HttpFront::HttpFront(gateway::Gateway& gateway, const rpc::Address& address, bool must_be_guarded)
    : gateway_{gateway},
      access_{gateway.loop(), gateway.config(), address, must_be_guarded, nullptr},
      sessions_{gateway},
      has_tls_{gateway.config().http.tls},
      patience_{gateway.loop(), [this] { stop(); }},
      server_{gateway.loop(), address, tls_for(gateway.config().http),
              [this](rpc::HttpConnection& connection) { return make_http_handler(*this, connection); }} {}

HttpFront::~HttpFront() = default;

std::string HttpFront::url() const {
  return fmt::format("{}://{}/mcp", has_tls_ ? "https" : "http", server_.address().text());
}

void HttpFront::reload(config::Config config) {
  if (config.http.listen != gateway_.config().http.listen || config.http.tls.has_value() != has_tls_) {
    throw config::Error{"http.listen, and whether there is an http.tls, can change only by a restart."};
  }
  // Removing the last client must not let everybody in.
  Access access{gateway_.loop(), config, server_.address(), access_.is_guarded(), &access_};
  auto tls = tls_for(config.http);
  std::set<std::string> revoked;
  if (access.is_guarded()) revoked.insert("");
  for (const auto& client : gateway_.config().clients) {
    const auto* now = config.client(client.name);
    if (now == nullptr || now->token_sha256 != client.token_sha256) revoked.insert(client.name);
  }

  // An issuer's tokens are judged afresh when its rules change, so their sessions must be opened afresh.
  const auto former = gateway_.config().auth != config.auth ? gateway_.config().auth : std::nullopt;
  const auto is_revoked = [&](const gateway::Client& client) {
    return revoked.contains(client.name) || (former && client.name.ends_with('@' + former->issuer));
  };

  gateway_.reload(std::move(config));
  access_ = std::move(access);
  server_.set_tls(std::move(tls));
  ++reloads_;
  sessions_.end_those_of(is_revoked);
  std::erase_if(sessionless_, [&](const auto& entry) { return is_revoked(*entry.first.client); });
}

HttpFront::Sessionless::Sessionless(gateway::Gateway& gateway, const Visitor& visitor, rpc::Task on_idle)
    : session{gateway, visitor.client, gateway::Session::Kind::implicit, visitor.profiles},
      idleness{gateway.loop(), [this, on_idle = std::move(on_idle)] {
                 session.has_calls() || era.is_listening() ? touch() : on_idle();
               }} {}

void HttpFront::Sessionless::touch() { idleness.in(session.setup().config.http.session_idle); }

std::string HttpFront::public_url() const {
  const auto& given = gateway_.config().http.public_url;
  return given ? given->origin() + given->target : url();
}

std::string HttpFront::public_base() const {
  const auto whole = public_url();
  const auto last = whole.rfind("/mcp");
  return last != std::string::npos && last + 5 >= whole.size() ? whole.substr(0, last)
                                                               : rpc::Url::parse(whole)->origin();
}

HttpFront::Sessionless& HttpFront::sessionless(const Visitor& visitor) {
  auto& entry = sessionless_[visitor];
  if (!entry)
    entry =
        std::make_unique<Sessionless>(gateway_, visitor, [this, visitor] { sessionless_.erase(visitor); });
  entry->touch();
  return *entry;
}

void HttpFront::drain(rpc::Task on_done) {
  is_draining_ = true;
  on_done_ = std::move(on_done);
  patience_.in(gateway_.config().http.drain);
  // A lone gateway's port stays open: a call may need its client's answer, which comes as a new request.
  if (gateway_.cluster() != nullptr) hand_over();
  stop_when_quiet();
}

// A load balancer tries another replica when it cannot connect, but must not send a POST again. So a replica
// refuses connections, and serves whatever still reaches it.
void HttpFront::hand_over() {
  server_.stop_listening(time_for_last_request);
  sessions_.cut_standing_streams();
  for (const auto& [visitor, each] : sessionless_) {
    each->era.end_listens();
    each->era.give_up_parked();
  }
}

void HttpFront::stop_when_quiet() {
  if (is_stopping_) return;
  if (gateway_.has_calls() || (gateway_.cluster() != nullptr && server_.has_exchanges())) {
    quiet_check_.in(time_between_checks);
  } else {
    stop();
  }
}

void HttpFront::stop() {
  const auto finish = [this] {
    if (--awaited_ == 0) on_done_();
  };
  if (std::exchange(is_stopping_, true)) {
    if (std::exchange(is_flushing_, false)) finish();
    return;
  }
  awaited_ = 2;
  is_flushing_ = true;
  gateway_.stop(guard_(finish));
  sessions_.let_go();
  sessionless_.clear();
  patience_.in(time_to_flush);
  server_.drain(guard_([this] { stop(); }));
}

}  // namespace front
