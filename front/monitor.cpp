#include "front/monitor.hpp"

#include <fmt/ranges.h>

#include "front/access.hpp"
#include "front/status_page.hpp"
#include "metrics/log.hpp"

namespace front {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_tries = 10s;
constexpr auto time_for_port_to_close = 10ms;

}  // namespace

bool answer_probe(rpc::HttpConnection& connection, bool is_ready) {
  const auto path = connection.request().path();
  if (path != "/healthz" && path != "/readyz") return false;
  const bool is_well = is_ready || path == "/healthz";
  connection.respond_text(is_well ? 200 : 503, is_well ? "ok" : "draining");
  return true;
}

class Monitor::Handler final : public rpc::HttpHandler {
 public:
  Handler(Monitor& monitor, rpc::HttpConnection& connection) : monitor_{monitor}, connection_{connection} {}

 private:
  void on_head(const rpc::HttpHead& request) override {
    if (request.method() != "GET" && request.method() != "HEAD") {
      connection_.respond_text(405, "Use GET.", "Allow: GET, HEAD\r\n");
    } else if (request.path() == "/metrics") {
      monitor_.presence_.gather("metrics", guard_([this](const std::vector<std::string>& texts) {
                                  connection_.respond(
                                      200, "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n",
                                      texts.front());
                                }));
    } else if (!answer_probe(connection_, monitor_.is_ready_())) {
      serve_page(request);
    }
  }

  void serve_page(const rpc::HttpHead& request) {
    const auto& config = monitor_.gateway_.config();
    const auto path = request.path();
    const auto* file = find_page_file(path);
    if (file == nullptr && path != "/status.json" && path != "/tools.json") {
      connection_.respond_text(404, "This address serves /, /metrics, /healthz and /readyz.");
    } else if (!is_allowed_host(request["host"], allowed_hosts(config), monitor_.address_.is_loopback())) {
      connection_.respond_text(403, "This Host is not allowed. Add it to http.allowed_hosts.");
    } else if (!monitor_.address_.is_loopback() && !is_operator(config, request["authorization"])) {
      connection_.respond_text(
          401, "The status page needs the token of a client that has no profile, as the password.",
          "WWW-Authenticate: Basic realm=\"mcp-gateway\"\r\n");
    } else if (file != nullptr) {
      connection_.respond(200, page_headers(file->type), file->content);
    } else {
      monitor_.presence_.gather(
          path == "/tools.json" ? "tools" : "status", guard_([this](const std::vector<std::string>& texts) {
            connection_.respond(200, page_headers("application/json"),
                                fmt::format(R"({{"gateways":[{}]}})", fmt::join(texts, ",")));
          }));
    }
  }

  void on_closed() override { guard_.renew(); }

  Monitor& monitor_;
  rpc::HttpConnection& connection_;
  rpc::Guard guard_;
};

Monitor::Monitor(gateway::Gateway& gateway, Presence& presence, rpc::Address address,
                 std::function<bool()> is_ready)
    : gateway_{gateway},
      presence_{presence},
      address_{std::move(address)},
      is_ready_{std::move(is_ready)},
      retry_{gateway.loop(), [this] { listen(); }} {
  listen();
}

os::Path Monitor::holder_file() const {
  return os::state_folder() / "run" / fmt::format("metrics-{}.lock", address_.port);
}

void Monitor::listen() try {
  if (server_) return;
  server_.emplace(gateway_.loop(), address_, std::nullopt, [this](rpc::HttpConnection& connection) {
    return std::make_unique<Handler>(*this, connection);
  });
  logging::info("Metrics are at http://{}/metrics", server_->address().text());
  retry_.cancel();
  if (address_.port != 0) holder_ = os::try_lock(holder_file());
} catch (const rpc::CannotListen& error) {
  retry_.in(time_between_tries);
  if (holder_watch_) return;
  const auto why = error.explain();
  logging::write(
      why.find("mcp-gateway") != std::string::npos ? logging::Level::info : logging::Level::warning,
      fmt::format("No metrics on this gateway's own port for now: {}. Calls are served all the same", why));
  holder_watch_ = std::make_unique<rpc::FileWatch>(
      gateway_.loop(), time_for_port_to_close, [this] { listen(); }, [](const std::string& /*error*/) {});
  holder_watch_->watch({holder_file()});
} catch (const std::system_error& error) {
  logging::debug("Other gateways will be slow to take over the metrics port: {}", error.what());
}

}  // namespace front
