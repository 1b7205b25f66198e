// The link to a server that speaks 2024-11-05's HTTP+SSE: all that it says comes on one event stream,
// whose first event tells where to POST.
#include "upstream/server.hpp"
#include "upstream/trip.hpp"

namespace upstream {
namespace {

class SseLink final : public HttpLinkBase {
 public:
  SseLink(Server& server, Link::Listener& listener) : HttpLinkBase{server, listener}, stream_{new_trip(0)} {
    stream_.start(
        {"GET", std::make_shared<const rpc::Url>(server.http().home()), "Accept: text/event-stream\r\n"});
  }

  void send(protocol::Splice& message, const Request* request) override {
    auto* trip = request != nullptr ? &new_trip(request->flight.id) : new_one_way_trip();
    if (trip != nullptr) post(*trip, message);
  }

  void cancel(CallId id, std::string_view reason) override {
    if (auto* trip = trip_of(id)) finish(*trip);
    Link::cancel(id, reason);
  }

  void confirm_handshake(const rpc::Task& then) override {
    const auto text = protocol::notification(protocol::Method::initialized);
    protocol::Splice message{text};
    auto& trip = new_trip(0);
    trip.on_done = then;
    post(trip, message);
  }

 private:
  void post(Trip& trip, protocol::Splice& message) {
    rpc::HttpRequest request{"POST", endpoint_, "Content-Type: application/json\r\n"};
    message.append_to(request.body);
    if (endpoint_) {
      trip.start(std::move(request));
    } else {
      early_.emplace_back(trip.id, std::move(request));
    }
  }

  void on_other_event(Trip& trip, std::string_view type, std::string_view data) override {
    if (&trip != &stream_ || type != "endpoint" || endpoint_) return;
    const auto endpoint = trip.url()->resolve(data);
    if (!endpoint || !endpoint->same_origin(*trip.url())) {
      listener_->on_lost({Cause::start_failed, "named an endpoint of another origin for its messages"});
      return;
    }
    endpoint_ = std::make_shared<const rpc::Url>(*endpoint);
    for (auto& [id, request] : std::exchange(early_, {})) {
      request.url = endpoint_;
      if (auto* waiting = id != 0 ? trip_of(id) : nullptr) waiting->start(std::move(request));
    }
  }

  void on_end(Trip& trip, const std::optional<Failure>& failure) override {
    if (&trip == &stream_) {
      auto cause = failure.value_or(Failure{Cause::disconnected, "ended its event stream"});
      if (!endpoint_ && cause.cause == Cause::http_error) {
        cause.text = "speaks neither Streamable HTTP nor HTTP+SSE at that path: it " + cause.text +
                     (cause.http_status >= 400
                          ? ". Check servers." + server_->name + ".url, which often ends in /mcp or /sse"
                          : "");
      }
      listener_->on_lost(cause);
      return;
    }
    finish(trip);
    const bool accepted = !failure || failure->http_status / 100 == 2;
    if (!accepted && trip.id != 0) listener_->on_failed(trip.id, *failure);
  }

  Trip& stream_;
  std::shared_ptr<const rpc::Url> endpoint_;
  std::vector<std::pair<CallId, rpc::HttpRequest>> early_;
};

}  // namespace

std::unique_ptr<Link> make_sse_link(Server& server, Link::Listener& listener) {
  return std::make_unique<SseLink>(server, listener);
}

}  // namespace upstream
