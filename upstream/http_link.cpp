// The link to a server that speaks Streamable HTTP, in either era.
#include <fmt/format.h>

#include "upstream/server.hpp"
#include "upstream/shared_session.hpp"
#include "upstream/trip.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::Method;

constexpr auto time_to_open_stream = 500ms;  // some servers send no headers before the first event
constexpr auto time_to_end_session = 1s;
constexpr auto usual_retry = 250ms;
constexpr auto longest_retry = 30s;
constexpr auto time_between_tries_for_stream = 2s;
constexpr int most_fruitless_resumptions = 100;

bool fits_header(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

void add_header(std::string& headers, std::string_view name, std::string_view value) {
  headers.append(name).append(": ").append(value).append("\r\n");
}

class HttpLink final : public HttpLinkBase {
 public:
  HttpLink(Server& server, Link::Listener& listener)
      : HttpLinkBase{server, listener},
        url_{std::make_shared<const rpc::Url>(server.http().home())},
        stream_wait_{server.context.loop, [this] { end_stream_wait(); }} {
    if (listener.shared_name().empty() || server.settings.program) return;
    shared_.emplace(
        server.context, listener.shared_name(),
        SharedSession::Hooks{[this](const protocol::Message& notice) { listener_->on_message(notice, 0); },
                             [this] {
                               end_session(nullptr);
                               forget_session(session_);
                             }});
  }

  std::optional<std::string> session_id() const override { return session_id_; }

  void condemn_session() override {
    if (shared_) shared_->forget();
    shared_.reset();
  }

  bool has_company() const override { return shared_ && shared_->has_company(); }

  void speak(std::optional<protocol::Revision> revision) override { revision_ = revision; }

  void send(protocol::Splice& message, const Request* request) override {
    auto* trip = request != nullptr ? &new_trip(request->flight.id) : new_one_way_trip();
    if (trip == nullptr) return;
    if (request != nullptr && request->message().method() == Method::initialize) handshake_ = trip->id;
    post(*trip, message, request);
  }

  void cancel(CallId id, std::string_view reason) override {
    if (auto* trip = trip_of(id)) finish(*trip);
    if (!is_stateless()) Link::cancel(id, reason);  // in the stateless era, hanging up says it all
  }

  void confirm_handshake(const rpc::Task& then) override {
    const auto text = protocol::notification(Method::initialized);
    protocol::Splice message{text};
    auto& trip = new_trip(0);
    trip.on_done = [this, then] {
      on_stream_open_ = then;
      if (!shared_ || session_id_.empty()) {
        open_stream();
        return;
      }
      shared_->join(session_id_, [this](const std::string& id) {
        if (id != session_id_) end_session(nullptr);
        session_id_ = id;
        open_stream();
      });
    };
    post(trip, message, nullptr);
  }

  void close(rpc::Task then) override {
    HttpLinkBase::close(nullptr);
    stream_wait_.cancel();
    if (session_id_.empty()) {
      then();
    } else if (shared_) {
      shared_->leave([this, then = std::move(then)](bool is_last) { is_last ? end_session(then) : then(); });
    } else {
      end_session(std::move(then));
    }
  }

 private:
  void end_session(rpc::Task then) {
    auto& trip = new_trip(0);
    trip.on_done = std::move(then);
    trip.after(time_to_end_session, [this, &trip] { finish(trip); });
    trip.start({"DELETE", url_, headers_for(trip, {})});
  }

  void open_stream() {
    stream_wait_.in(time_to_open_stream);
    stream_ = &new_trip(0);
    stream_opened_ = false;
    get(*stream_);
  }

  void on_notice(const protocol::Message& notice) override {
    if (shared_) shared_->pass_on(notice);
  }

  bool is_stateless() const { return revision_ == protocol::stateless_revision; }

  std::string headers_for(Trip& trip, std::string_view first) const {
    std::string headers;
    headers.reserve(256);
    headers += first;
    if (revision_) add_header(headers, "MCP-Protocol-Version", name_of(*revision_));
    if (!session_id_.empty()) add_header(headers, "Mcp-Session-Id", session_id_);
    trip.session = session_id_.empty() ? 0 : session_;
    return headers;
  }

  void post(Trip& trip, protocol::Splice& message, const Request* request) {
    rpc::HttpRequest http{
        "POST", url_,
        headers_for(trip,
                    "Content-Type: application/json\r\nAccept: application/json, text/event-stream\r\n")};
    if (request != nullptr && is_stateless()) mirror(*request, http.headers);
    message.append_to(http.body);
    trip.start(std::move(http));
  }

  void mirror(const Request& request, std::string& headers) const {
    const auto& method = info_of(request.message().method());
    add_header(headers, "Mcp-Method", method.name);
    if (method.subject != protocol::Field::none)
      add_header(headers, "Mcp-Name", rpc::encode_header_value(request.subject()));
    if (method.method != Method::tools_call) return;
    for (const auto& argument : listener_->mirrored_arguments(request.subject())) {
      const auto text = argument.text_in(request.message()[protocol::Field::arguments]);
      if (text) add_header(headers, argument.header, rpc::encode_header_value(*text));
    }
  }

  static bool can_resume(const Trip& trip) {
    return trip.has_events() && !trip.events().last_id().empty() && fits_header(trip.events().last_id());
  }

  // Opens the stream for messages that belong to no request, or resumes any stream.
  void get(Trip& trip) {
    auto headers = headers_for(trip, "Accept: text/event-stream\r\n");
    if (can_resume(trip)) add_header(headers, "Last-Event-ID", trip.events().last_id());
    trip.start({"GET", url_, std::move(headers)});
  }

  void get_again(Trip& trip, rpc::Duration backoff) {
    const rpc::Duration asked = std::min<std::chrono::milliseconds>(
        trip.has_events() ? trip.events().retry().value_or(usual_retry) : usual_retry, 1h);
    trip.after(std::max(asked, backoff), [this, &trip] { get(trip); });
  }

  void on_accepted(Trip& trip, const rpc::HttpHead& head) override {
    // A server that is mounted at /mcp/ would otherwise redirect every call.
    if (trip.url() != url_ && trip.url()->same_origin(*url_) && trip.url()->target == url_->target + '/')
      url_ = trip.url();
    if (trip.id != 0 && trip.id == handshake_) {
      session_id_ = head["mcp-session-id"];
      ++session_;
    }
    if (&trip != stream_ || !trip.has_events()) return;
    stream_since_ = rpc::Clock::now();
    if ((std::exchange(stream_opened_, true) || trip.attempts > 0) && !can_resume(trip))
      listener_->on_notices_missed();
    end_stream_wait();
  }

  void end_stream_wait() {
    if (on_stream_open_) std::exchange(on_stream_open_, nullptr)();
  }

  void on_end(Trip& trip, const std::optional<Failure>& failure) override {
    if (&trip == stream_) {
      on_stream_end(failure);
      return;
    }
    const bool interrupted = !failure || failure->cause == Cause::disconnected;
    if (trip.id != 0 && interrupted && !is_stateless() && can_resume(trip) &&
        ++trip.attempts <= most_fruitless_resumptions) {
      get_again(trip, 0s);
      return;
    }
    finish(trip);
    if (trip.id == 0) return;
    auto outcome = failure.value_or(Failure{Cause::disconnected, "ended its answer without the reply"});
    if (outcome.is_unrun) forget_session(trip.session);
    outcome.is_unrun = outcome.is_unrun && !trip.has_events();  // a refused resumption comes after the run
    if (listener_ != nullptr) listener_->on_failed(trip.id, outcome);
  }

  void on_stream_end(const std::optional<Failure>& failure) {
    auto& trip = *stream_;
    end_stream_wait();
    // A session has one stream. Another replica has it, and may go.
    if (shared_ && failure && failure->http_status == 409) {
      ++trip.attempts;
      get_again(trip, time_between_tries_for_stream);
      return;
    }
    const bool may_pass = failure && (failure->http_status == 0 || failure->http_status == 429 ||
                                      failure->http_status > 501 || failure->http_status == 500);
    if ((!stream_opened_ && !may_pass) || (failure && failure->is_unrun)) {
      // A server need not offer the stream, and some say so with 404.
      finish(*std::exchange(stream_, nullptr));
      if (stream_opened_) forget_session(trip.session);
      return;
    }
    if (rpc::Clock::now() - std::exchange(stream_since_, rpc::never) > 1s) trip.attempts = 0;
    get_again(trip, std::min<rpc::Duration>(usual_retry * ((1 << std::min(trip.attempts++, 8)) - 1),
                                            longest_retry));
    if (failure && stream_opened_) listener_->on_failed(0, *failure);
  }

  // Calls in flight stay on their trips: each learns for itself whether it was run.
  void forget_session(std::uint64_t session) {
    if (session != session_ || session_id_.empty()) return;
    session_id_.clear();
    if (shared_) shared_->forget();
    on_stream_open_ = nullptr;
    if (stream_ != nullptr) finish(*std::exchange(stream_, nullptr));
    listener_->on_session_lost();
  }

  std::shared_ptr<const rpc::Url> url_;
  std::optional<protocol::Revision> revision_;
  CallId handshake_ = 0;
  std::string session_id_;
  std::uint64_t session_ = 0;  // counts the sessions that the server has given
  Trip* stream_ = nullptr;
  bool stream_opened_ = false;
  rpc::TimePoint stream_since_ = rpc::never;
  rpc::Task on_stream_open_;
  rpc::Timer stream_wait_;
  std::optional<SharedSession> shared_;
};

}  // namespace

std::unique_ptr<Link> make_http_link(Server& server, Link::Listener& listener) {
  return std::make_unique<HttpLink>(server, listener);
}

}  // namespace upstream
