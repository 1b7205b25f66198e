#include "front/monitor.hpp"

#include "metrics/log.hpp"
#include "os/files.hpp"

namespace front {
namespace {

using namespace std::chrono_literals;

constexpr auto time_between_tries = 5s;

// The lowest number that no other running gateway of this user has.
std::pair<int, os::Fd> take_slot() try {
  for (int slot = 0;; ++slot) {
    if (auto lock = os::try_lock(os::runtime_folder() / fmt::format("slot-{}.lock", slot)))
      return {slot, std::move(lock)};
  }
} catch (const std::system_error&) {
  return {0, os::Fd{}};  // a home that is read-only, as in a container, has no neighbours
}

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
      monitor_.metrics_.scrape(guard_([this](const std::string& text) {
        connection_.respond(200, "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\n", text);
      }));
    } else if (!answer_probe(connection_, monitor_.is_ready_())) {
      connection_.respond_text(404, "This address serves /metrics, /healthz and /readyz.");
    }
  }

  void on_closed() override { guard_.renew(); }

  Monitor& monitor_;
  rpc::HttpConnection& connection_;
  rpc::Guard guard_;
};

Monitor::Monitor(rpc::Loop& loop, metrics::Metrics& metrics, rpc::Address address,
                 std::function<bool()> is_ready)
    : loop_{loop},
      metrics_{metrics},
      address_{std::move(address)},
      is_ready_{std::move(is_ready)},
      retry_{loop, [this] { listen(); }} {
  auto [slot, lock] = take_slot();
  slot_lock_ = std::move(lock);
  metrics_.set_slot(slot);
  listen();
}

void Monitor::listen() try {
  server_.emplace(loop_, address_, std::nullopt, [this](rpc::HttpConnection& connection) {
    return std::make_unique<Handler>(*this, connection);
  });
  logging::info("Metrics are at http://{}/metrics", server_->address().text());
} catch (const rpc::CannotListen& error) {
  if (!std::exchange(has_complained_, true))
    logging::warning("No metrics for now: {}. Calls are served all the same", error.explain());
  retry_.in(time_between_tries);
}

}  // namespace front
