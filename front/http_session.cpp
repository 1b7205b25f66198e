#include "front/http_session.hpp"

#include <fmt/compile.h>

#include "rpc/crypto.hpp"

namespace front {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t most_event_bytes = 1 << 20;
constexpr std::size_t bytes_for_each_event = 96;
constexpr auto time_to_resume = 5min;
constexpr int notes_in_idle_time = 10;  // so a killed gateway's sessions end a tenth early at most

}  // namespace

// An event's id is "STREAM-NUMBER". The standing stream is 0.
class HttpSession::EventStream final : public HttpOutlet, public std::enable_shared_from_this<EventStream> {
 public:
  EventStream(HttpSession& session, std::uint64_t number, std::string_view request_id)
      : HttpOutlet{session.session_.gateway().budget()},
        session_{&session},
        number_{number},
        request_id_{request_id} {
    is_stream_ = number == 0;  // what comes before the first GET waits for it
  }
  ~EventStream() override { end(); }

  std::uint64_t delivered() const { return delivered_; }

  void resume(rpc::HttpConnection& connection, std::string headers, std::uint64_t after) {
    close_stream();  // each message goes on one connection only
    attach(connection, {}, std::move(headers));
    delivered_ = after;
    open_stream();
    for (const auto& event : session_->events_) {
      if (event.stream != number_ || event.number <= after) continue;
      protocol::Splice text{event.text};
      write(event.number, text);
      if (event.is_last) close_stream();
    }
  }

  void finish(protocol::Splice& reply, int status) override {
    HttpOutlet::finish(reply, status);
    end();
  }

  void abandon() override {
    HttpOutlet::abandon();
    end();
  }

  void end() {
    if (session_ == nullptr) return;
    if (is_stream_) session_->streams_.erase(number_);
    std::exchange(session_, nullptr)->touch();
  }

 private:
  void on_stream_opened() override {
    if (session_ == nullptr) return;
    session_->streams_[number_] = this;
    // An id before any message lets the client resume from the start. Earlier clients choke on empty data.
    protocol::Splice nothing{std::string_view{""}};
    if (session_->era_ && session_->era_->revision() >= protocol::Revision::v2025_11_25)
      write(delivered_, nothing);
  }

  void write(std::uint64_t event, protocol::Splice& message) {
    if (is_attached()) delivered_ = event;
    std::array<char, 48> id;
    write_event({id.data(), fmt::format_to(id.data(), FMT_COMPILE("{}-{}"), number_, event)}, message);
  }

  void send_event(protocol::Splice& message, bool is_last) override {
    if (session_ == nullptr) return;
    if (number_ == 0) session_->touch_lists();
    const auto event = ++session_->last_event_;
    const auto room = session_->session_.gateway().budget().memory / 8;
    // A large message is worth keeping only if it has not been sent.
    const bool fits = message.size() <= (is_attached() ? most_event_bytes : room) &&
                      session_->common_.replay.held + message.size() <= room;
    write(event, message);
    if (fits) {
      session_->keep({number_, event, message.str(), is_last, rpc::roughly_now()});
    } else if (is_last) {
      const protocol::Error lost{protocol::ErrorCode::internal_error,
                                 "The call has run, but its reply was too large to keep."};
      session_->keep({number_, event, protocol::error(request_id_, lost), true, rpc::roughly_now()});
    }
  }

  HttpSession* session_;  // null once ended
  std::uint64_t number_;
  std::string request_id_;
  std::uint64_t delivered_ = 0;
};

HttpSession::HttpSession(Common& common, const Visitor& visitor, const std::string& id,
                         std::string record_name)
    : common_{common},
      session_{common.gateway, visitor.client, gateway::Session::Kind::named, visitor.profiles, id},
      standing_{std::make_shared<EventStream>(*this, 0, "")},
      record_{std::in_place, session_, *common.records, std::move(record_name), static_cast<Holder&>(*this)},
      era_{std::in_place, session_, standing_, &*record_},
      timer_{common.gateway.loop(), [this] { on_timer(); }} {
  touch();
}

HttpSession::~HttpSession() {
  if (!has_ended_) note_use();
  has_ended_ = true;
  era_.reset();
  record_.reset();
  standing_->abandon();
  while (!streams_.empty()) streams_.begin()->second->end();
  common_.replay.held -= event_bytes_;
  session_.gateway().loop().tidy_soon();
}

void HttpSession::take_up(const std::vector<std::string>& texts) {
  // An id of the other's events must name none of these.
  last_stream_ = first_event_ = last_event_ =
      rpc::random_between(std::uint64_t{1} << 32U, std::uint64_t{1} << 52U);
  record_->take_up(texts);
  noted_use_ = {};
  touch();
}

void HttpSession::remove_record(const rpc::Task& then) {
  has_ended_ = true;
  record_->remove(then);
}

void HttpSession::on_ended_elsewhere() {
  has_ended_ = true;
  common_.destroy(*session_.name());
}

void HttpSession::cut_standing_stream() { standing_->cut_off(); }

std::shared_ptr<HttpOutlet> HttpSession::outlet_for(protocol::Json id) {
  return std::make_shared<EventStream>(*this, ++last_stream_, id.text());
}

std::shared_ptr<HttpOutlet> HttpSession::stream_for(std::string_view last_event_id,
                                                    rpc::HttpConnection& connection, std::string headers) {
  touch();
  const auto dash = std::min(last_event_id.find('-'), last_event_id.size());
  const auto number_in = [](std::string_view text) {
    return static_cast<std::uint64_t>(protocol::Json{text}.integer().value_or(0));
  };
  const auto number = number_in(last_event_id.substr(0, dash));
  const auto after = number_in(last_event_id.substr(std::min(dash + 1, last_event_id.size())));
  const bool is_own_id = !last_event_id.empty() && after >= first_event_ && after <= last_event_;

  std::shared_ptr<EventStream> stream = standing_;
  const auto ends_it = [&](const Event& event) {
    return event.stream == number && event.is_last && event.number > after;
  };
  if (const auto live = streams_.find(number); number != 0 && live != streams_.end()) {
    stream = live->second->shared_from_this();
  } else if (number != 0 && std::ranges::any_of(events_, ends_it)) {
    stream = std::make_shared<EventStream>(*this, number, "");
  } else if (number != 0) {
    return nullptr;
  }
  stream->resume(connection, std::move(headers), is_own_id ? after : stream->delivered());
  if (number != 0 && !stream->is_attached()) stream->end();
  return stream;
}

void HttpSession::keep(Event event) {
  const auto size = event.text.size() + bytes_for_each_event;
  event_bytes_ += size;
  common_.replay.held += size;
  timer_.no_later_than(event.sent + time_to_resume);
  events_.push_back(std::move(event));
  while (events_.size() > 1 && event_bytes_ > most_event_bytes + size) drop_oldest();
}

void HttpSession::drop_oldest() {
  const auto size = events_.front().text.size() + bytes_for_each_event;
  event_bytes_ -= size;
  common_.replay.held -= size;
  events_.pop_front();
}

void HttpSession::touch() {
  used_at_ = rpc::Clock::now();
  timer_.no_later_than(noted_use_ + idle_time() / notes_in_idle_time);
  touch_lists();
}

void HttpSession::touch_lists() {
  if (!has_ended_) record_->note_lists();
}

void HttpSession::note_use() {
  // A call whose client has gone is no use of the session, but it is let finish.
  if (standing_->is_attached() || session_.has_calls()) touch();
  if (std::exchange(noted_use_, used_at_) != used_at_) record_->keep_until(used_at_ + idle_time());
}

void HttpSession::on_timer() {
  const auto now = rpc::Clock::now();
  while (!events_.empty() && events_.front().sent + time_to_resume <= now) drop_oldest();
  note_use();
  timer_.at(used_at_ + (used_at_ >= now ? idle_time() / notes_in_idle_time : idle_time()));
  if (!events_.empty()) timer_.no_later_than(events_.front().sent + time_to_resume);
  if (now >= used_at_ + idle_time()) end_if_unused();
}

// Another replica may be using it.
void HttpSession::end_if_unused() {
  timer_.cancel();
  record_->keep_until({}, [this, used_at = used_at_](std::optional<rpc::Duration> left) {
    if (used_at != used_at_) return;
    if (left > rpc::Duration{}) {
      timer_.no_later_than(rpc::Clock::now() + *left);
      return;
    }
    if (left) remove_record([] {});
    common_.destroy(*session_.name());
  });
}

}  // namespace front
