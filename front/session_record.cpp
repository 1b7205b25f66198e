#include "front/session_record.hpp"

#include <fmt/format.h>

namespace front {
namespace {

using protocol::Field;
using protocol::Message;
using protocol::Method;
using protocol::OwnedMessage;
using store::Records;

// A notification of the record's own, which no client's message is ever stored as.
constexpr std::string_view lists_method = "lists";

// Each message takes the place of the last with the same name. Empty for one that shapes nothing.
std::string name_for(const Message& message) {
  if (message.kind() == protocol::Kind::notification)
    return message[Field::method].is(lists_method) ? std::string{lists_method} : "";
  switch (message.method()) {
    case Method::initialize:
    case Method::set_level: return std::string{name_of(message.method())};
    case Method::subscribe:
    case Method::unsubscribe: return "uri " + message[Field::uri].string();
    default: return {};
  }
}

bool is_initialize(const std::string& text) {
  const OwnedMessage message{text};
  return message.flaw() == protocol::Flaw::none && message.method() == Method::initialize;
}

}  // namespace

// The session's calls end before its record does, so the record is there when this is finished.
class SessionRecord::NotingOutlet final : public Outlet {
 public:
  NotingOutlet(SessionRecord& record, const Message& request, OutletPtr outlet)
      : record_{record}, request_{request}, outlet_{std::move(outlet)} {}

  bool send(protocol::Splice& message) override { return outlet_->send(message); }
  void abandon() override { outlet_->abandon(); }

  void finish(protocol::Splice& reply, int status) override {
    auto text = reply.str();
    if (OwnedMessage{text}.kind() == protocol::Kind::result) {
      record_.store(request_, [outlet = outlet_, text = std::move(text), status] {
        outlet->finish_text(text, status);
      });
    } else {
      outlet_->finish_text(text, status);
    }
  }

 private:
  SessionRecord& record_;
  OwnedMessage request_;
  OutletPtr outlet_;
};

class SessionRecord::ReplayOutlet final : public Outlet {
 public:
  ReplayOutlet(SessionRecord& record, std::string name) : record_{record}, name_{std::move(name)} {}

  bool send(protocol::Splice& /*message*/) override { return false; }

  void finish(protocol::Splice& reply, int /*status*/) override {
    if (OwnedMessage{reply.str()}.kind() == protocol::Kind::error) record_.replay_later(name_);
  }

 private:
  SessionRecord& record_;
  std::string name_;
};

SessionRecord::SessionRecord(gateway::Session& session, Records& records, std::string name, Holder& holder)
    : session_{session},
      records_{records},
      name_{std::move(name)},
      holder_{holder},
      cluster_{session.gateway().cluster()} {
  if (cluster_ == nullptr) return;
  topic_ = cluster_->sealer.digest(name_);
  const auto on_news = [this](const std::string& news) {
    news.empty() ? holder_.on_ended_elsewhere() : take(OwnedMessage{news});
  };
  listening_ = cluster_->listen(topic_, {on_news, [this] { store_all(); }});
}

SessionRecord::~SessionRecord() {
  for (const auto& reply : held_back_) reply();
  while (!texts_.empty()) forget(texts_.begin());
}

bool SessionRecord::is_whole(const std::vector<std::string>& texts) {
  return std::ranges::any_of(texts, is_initialize);
}

void SessionRecord::take_up(const std::vector<std::string>& texts) {
  const auto& first = *std::ranges::find_if(texts, is_initialize);
  take(OwnedMessage{first});
  for (const auto& text : texts) {
    if (const OwnedMessage message{text}; &text != &first && message.flaw() == protocol::Flaw::none)
      take(message);
  }
}

void SessionRecord::take(const Message& message) {
  note(message);
  if (auto name = name_for(message); name != lists_method) {
    holder_.replay(message, std::make_shared<ReplayOutlet>(*this, std::move(name)));
    return;
  }
  const auto fingerprint = [&](std::string_view key) {
    return static_cast<std::size_t>(message[Field::params][key].integer().value_or(0));
  };
  session_.compare_lists({fingerprint("tools"), fingerprint("prompts")});
  lists_ = session_.known_lists();
}

Records::Texts SessionRecord::note(const Message& message) {
  const auto name = name_for(message);
  if (name.empty()) return {};
  const std::string text{message.method() == Method::unsubscribe ? "" : message.text()};
  const auto former = texts_.find(name);
  const bool must_be_removed_later = former != texts_.end() && cluster_ != nullptr && cluster_->is_down();
  if (former != texts_.end()) forget(former);
  if (!text.empty() || must_be_removed_later) {
    texts_.emplace(name, text);
    session_.client().account.held += name.size() + text.size();
  }
  return {{name, text}};
}

void SessionRecord::forget(Records::Texts::iterator text) {
  session_.client().account.held -= text->first.size() + text->second.size();
  texts_.erase(text);
}

void SessionRecord::store_all() {
  write(texts_, [this](std::optional<rpc::Duration> had_left) {
    for (auto next = texts_.begin(); had_left && next != texts_.end();) {
      if (const auto text = next++; text->second.empty()) forget(text);
    }
  });
}

void SessionRecord::replay_later(const std::string& name) {
  static constexpr std::chrono::minutes longest_delay{1};
  if (!retries_) {
    retries_ = std::make_unique<Retries>(session_.gateway().loop(), [this] {
      retries_->delay = std::min<rpc::Duration>(retries_->delay * 2, longest_delay);
      for (const auto& each : std::exchange(retries_->names, {})) {
        if (const auto text = texts_.find(each); text != texts_.end() && !text->second.empty())
          take(OwnedMessage{text->second});
      }
    });
  }
  retries_->names.insert(name);
  retries_->timer.no_later_than(rpc::Clock::now() + retries_->delay);
}

OutletPtr SessionRecord::noting(const Message& request, OutletPtr outlet) {
  if (name_for(request).empty()) return outlet;
  return std::make_shared<NotingOutlet>(*this, request, std::move(outlet));
}

void SessionRecord::note_lists() {
  if (session_.known_lists() == lists_) return;
  lists_ = session_.known_lists();
  store(OwnedMessage{fmt::format(R"({{"jsonrpc":"2.0","method":"{}","params":{{"tools":{},"prompts":{}}}}})",
                                 lists_method, static_cast<std::int64_t>(lists_->tools),
                                 static_cast<std::int64_t>(lists_->prompts))},
        [] {});
}

void SessionRecord::store(const Message& message, rpc::Task then) {
  const auto reply = held_back_.insert(held_back_.end(), std::move(then));
  end_ = rpc::Clock::now() + session_.setup().config.http.session_idle;
  write(note(message), [this, reply](auto /*had_left*/) {
    const auto give = std::move(*reply);
    held_back_.erase(reply);
    give();
  });
  if (message.method() != Method::initialize) pass_on(message);
}

bool SessionRecord::pass_on(const Message& message) {
  return cluster_ == nullptr || cluster_->tell(topic_, message.text());
}

void SessionRecord::keep_until(rpc::TimePoint end, Records::OnWritten then) {
  end_ = end;
  write({}, std::move(then));
}

void SessionRecord::write(const Records::Texts& changes, Records::OnWritten then) {
  const auto lifetime = std::max<rpc::Duration>(end_ - rpc::Clock::now(), {});
  const auto on_written = [this, is_all = changes.size() == texts_.size(),
                           then = std::move(then)](std::optional<rpc::Duration> had_left) {
    // The store has lost it.
    if (had_left == rpc::Duration{} && !is_all && end_ > rpc::Clock::now()) store_all();
    if (then) then(had_left);
  };
  records_.write(name_, changes, lifetime,
                 [on_written = guard_(on_written),
                  held = session_.gateway().postpone_end()](auto had_left) mutable { on_written(had_left); });
}

void SessionRecord::remove(const rpc::Task& then) {
  guard_.renew();
  records_.remove(name_, [then, held = session_.gateway().postpone_end()] { then(); });
  if (cluster_ != nullptr) cluster_->tell(topic_, {});
}

}  // namespace front
