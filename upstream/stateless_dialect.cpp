// Toward a server of 2026-07-28: each request says who asks, questions come as `input_required` results,
// and notices come only to a listener.
#include <fmt/format.h>

#include "upstream/dialect.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::add_item;
using protocol::Field;
using protocol::Json;
using protocol::Message;
using protocol::Method;

constexpr int most_rounds = 32;
constexpr std::size_t most_questions_in_round = 1000;
constexpr auto pause_without_questions = 250ms;
constexpr auto time_to_acknowledge = 1s;

std::string meta_member(Field field, std::string_view json) {
  return fmt::format(R"("{}":{})", path_of(field).key, json);
}

std::string_view filter_key(Topic topic) {
  return topic == Topic::resource ? "resourceSubscriptions" : "taskIds";
}

// The questions of one `input_required`, put to a client that cannot take them in that form.
struct Round {
  ~Round() {
    guard.renew();
    for (const auto& question : questions) {
      if (const auto open = question.lock()) open->withdraw();
    }
  }

  std::vector<std::weak_ptr<Question>> questions;
  std::size_t unanswered = 0;
  std::string responses;
  std::string state;
  std::unique_ptr<rpc::Timer> pause;
  rpc::Guard guard;
};

class StatelessDialect final : public Dialect, private DialectParts {
 public:
  explicit StatelessDialect(const DialectParts& parts)
      : DialectParts{parts},
        listen_soon_{server.context.loop, [this] { listen(); }},
        acknowledgement_wait_{server.context.loop, [this] { tell_waiting({}); }} {}

  void start(rpc::Task then) override {
    on_started_ = std::move(then);
    listen();
  }

  void encode(const Request& request, protocol::Splice& text) override {
    const auto& message = request.message();
    const auto* caller = request.caller();
    const auto& peer = caller != nullptr ? caller->peer : wishes.offer;
    if (message.has(Field::protocol_version)) {
      text.replace(message[Field::client_capabilities], peer->offer(server.settings.roots, false));
      return;
    }
    if (meta_of_ != peer) meta_ = stateless_meta(*(meta_of_ = peer), server.settings.roots);
    for (const auto field : {Field::client_capabilities, Field::client_info, Field::log_level, Field::task,
                             Field::request_state, Field::input_responses}) {
      if (message.has(field)) text.remove(message.member(field));
    }
    std::string_view meta = meta_;
    if (caller != nullptr && caller->log_level) {
      meta = text.keep(meta_ + ',' +
                       meta_member(Field::log_level, protocol::quote(name_of(*caller->log_level))));
    }
    text.extend(message, Field::meta, meta);
    text.insert(message[Field::params], request.flight.answers);
  }

  bool continues(Request& request, const Message& reply) override {
    if (has_code(reply, protocol::ErrorCode::header_mismatch) && request.flight.resends++ == 0) {
      // The tool's schema has changed which arguments go in headers.
      begin_round(request);
      host.list_again(guard_([this, id = request.flight.id] { resume(id); }));
      return true;
    }
    if (has_code(reply, protocol::ErrorCode::unsupported_version) && request.flight.resends++ == 0) {
      calls.send_again(request);
      return true;
    }
    const bool wants_input = reply[Field::result_type].is("input_required");
    // A task that is polled shows its questions too.
    if (!(wants_input || reply.has(Field::input_requests)) || request.caller() == nullptr) return false;
    const auto questions = reply[Field::input_requests].members();
    if (!are_offered(questions)) {
      calls.fail(request,
                 {Cause::unanswered_question,
                  fmt::format("asked for something that it was not offered. If that is the client's roots, "
                              "set servers.{}.roots = true",
                              server.name)});
      return true;
    }
    if (!wants_input || request.caller()->repeats_requests) return false;
    if (++request.flight.rounds > most_rounds) {
      calls.fail(request,
                 {Cause::limit, fmt::format("asked for more input over {} times in one call", most_rounds)});
    } else {
      ask_client(request, questions, reply.member(Field::next_request_state));
    }
    return true;
  }

  bool takes(const Message& message, CallId /*carrier*/) override {
    if (message.kind() == protocol::Kind::request) {
      link.send_text(protocol::error(message[Field::id].text(), method_not_found(message)));
      return true;
    }
    const auto names_listen = [&](Field field) {
      return message[field].integer() == static_cast<std::int64_t>(listen_);
    };
    if (message.method() == Method::listen_acknowledged && names_listen(Field::subscription_id))
      on_acknowledged(message[Field::params]["notifications"]);
    if (message.method() == Method::task_changed &&
        !are_offered(message[Field::params]["inputRequests"].members()))
      return true;
    if (message.method() == Method::cancelled && names_listen(Field::request_id)) {
      calls.forget(listen_, false);
      on_listen_end({});
    }
    // While two listens overlap, each notice comes on both.
    const bool is_echo = former_listen_ != 0 && names_listen(Field::subscription_id);
    return message.method() == Method::listen_acknowledged || message.method() == Method::cancelled ||
           is_echo;
  }

  Method health_check() const override { return Method::discover; }

  void subscribe(Topic topic, const std::string& name, OnAnswer on_answer) override {
    next_waiting_.push_back({topic, name, std::move(on_answer)});
    listen_soon_.no_later_than(rpc::Clock::now());
  }

  void unsubscribe(Topic /*topic*/, const std::string& /*name*/) override {
    listen_soon_.no_later_than(rpc::Clock::now());
  }

 private:
  bool are_offered(const std::vector<protocol::Member>& questions) const {
    return questions.size() <= most_questions_in_round &&
           std::ranges::all_of(questions, [&](const protocol::Member& each) {
             const auto method = protocol::method_named(each.value["method"].string());
             return is_question(method) && (method != Method::roots_list || server.settings.roots);
           });
  }

  static Round& begin_round(Request& request) {
    auto round = std::make_shared<Round>();
    request.flight.stage = Request::Flight::Stage::between_rounds;
    request.flight.round = round;
    return *round;
  }

  void ask_client(Request& request, const std::vector<protocol::Member>& questions,
                  const protocol::Member& state) {
    const auto id = request.flight.id;
    auto& round = begin_round(request);
    round.unanswered = questions.size();
    if (state.value.is_string()) round.state = state.text();
    if (questions.empty()) {
      request.flight.answers = round.state;
      round.pause = std::make_unique<rpc::Timer>(server.context.loop, guard_([this, id] { resume(id); }));
      round.pause->in(pause_without_questions);
    }
    for (const auto& [key, asked] : questions) {
      const auto question = host.pose(
          protocol::method_named(asked["method"].string()), asked["params"], id,
          guard_(round.guard([this, id, &round, name = std::string{key.text()}](Json result, Json error) {
            on_answered(id, round, name, result, error);
          })));
      if (calls.find(id) == nullptr) return;  // a refusal has ended the call, and its round
      round.questions.push_back(question);
    }
  }

  void on_answered(CallId id, Round& round, const std::string& key, Json result, Json error) {
    auto& request = *calls.find(id);
    if (!result) {
      // This era has no way to tell a server of a refusal.
      calls.fail(request, {Cause::unanswered_question, "needs an answer that it did not get: " +
                                                           protocol::excerpt(error["message"].string())});
      return;
    }
    add_item(round.responses, fmt::format("{}:{}", key, result.text()));
    if (--round.unanswered > 0) return;
    request.flight.answers = fmt::format(R"("inputResponses":{{{}}})", round.responses);
    if (!round.state.empty()) add_item(request.flight.answers, round.state);
    resume(id);
  }

  void resume(CallId id) {
    if (auto* request = calls.find(id)) calls.send_again(*request);
  }

  std::string filter() const {
    std::string members;
    if (features.tools_change) add_item(members, R"("toolsListChanged":true)");
    if (features.prompts_change) add_item(members, R"("promptsListChanged":true)");
    if (features.resources_change) add_item(members, R"("resourcesListChanged":true)");
    std::map<Topic, std::string> names;
    for (const auto& [subject, count] : wishes.subscriptions)
      add_item(names[subject.first], protocol::quote(subject.second));
    for (const auto& [topic, list] : names) {
      add_item(members, fmt::format(R"("{}":[{}])", filter_key(topic), list));
    }
    return members;
  }

  // A listen's filter is fixed, so a change opens another, and ends the former once that one is live.
  void listen() {
    listen_soon_.cancel();
    for (auto& each : std::exchange(next_waiting_, {})) waiting_.push_back(std::move(each));
    if (former_listen_ != 0) {
      calls.forget(listen_, true);
    } else {
      former_listen_ = listen_;
    }
    listen_ = 0;
    const auto members = filter();
    if (members.empty()) {
      on_acknowledged({});
      return;
    }
    acknowledgement_wait_.in(time_to_acknowledge);
    listen_ = calls.ask(Method::listen, fmt::format(R"({{"notifications":{{{}}}}})", members),
                        guard_([this, attempt = ++attempts_](const Answer& answer) {
                          if (attempt == attempts_) on_listen_end(answer);
                        }),
                        Calls::Haste::urgent);
  }

  void on_acknowledged(Json honoured) {
    calls.forget(std::exchange(former_listen_, 0), true);
    listening_since_ = rpc::Clock::now();
    if (std::exchange(had_gap_, false)) host.list_again(nullptr);
    tell_waiting(honoured);
  }

  void on_listen_end(const Answer& answer) {
    listen_ = 0;
    had_gap_ = true;
    if (rpc::Clock::now() - std::exchange(listening_since_, rpc::never) > 1s) listen_delay_ = 100ms;
    if (!answer.has_code(protocol::ErrorCode::method_not_found)) listen_soon_.in(listen_delay_);
    listen_delay_ = std::min<rpc::Duration>(listen_delay_ * 2, 30s);
    tell_waiting(answer.reply != nullptr && !answer.result() ? Json{"{}"} : Json{});
  }

  // Without word of what is honoured, all is taken to be.
  void tell_waiting(Json honoured) {
    acknowledgement_wait_.cancel();
    std::set<std::pair<Topic, std::string>> granted;
    for (const auto topic : {Topic::resource, Topic::task}) {
      for (const auto name : honoured[filter_key(topic)].elements()) granted.emplace(topic, name.string());
    }
    const protocol::OwnedMessage refusal{protocol::error(
        protocol::any_id,
        {protocol::ErrorCode::invalid_params, "The server does not grant this subscription."})};
    for (const auto& [topic, name, on_answer] : std::exchange(waiting_, {})) {
      on_answer(!honoured || granted.contains({topic, name}) ? Answer{} : Answer{&refusal});
    }
    if (on_started_) std::exchange(on_started_, nullptr)();
  }

  struct Subscriber {
    Topic topic;
    std::string name;
    OnAnswer on_answer;
  };

  std::shared_ptr<const protocol::Peer> meta_of_;
  std::string meta_;

  CallId listen_ = 0;
  CallId former_listen_ = 0;
  std::uint64_t attempts_ = 0;
  bool had_gap_ = false;
  rpc::TimePoint listening_since_ = rpc::never;
  rpc::Duration listen_delay_ = 100ms;
  rpc::Task on_started_;
  std::vector<Subscriber> waiting_;  // for the present listen to be acknowledged
  std::vector<Subscriber> next_waiting_;
  rpc::Timer listen_soon_;
  rpc::Timer acknowledgement_wait_;
  rpc::Guard guard_;
};

}  // namespace

std::string stateless_meta(const protocol::Peer& peer, bool with_roots) {
  return fmt::format(
      "{},{},{}",
      meta_member(Field::protocol_version, protocol::quote(name_of(protocol::stateless_revision))),
      meta_member(Field::client_capabilities, peer.offer(with_roots, false)),
      meta_member(Field::client_info, peer.info()));
}

std::unique_ptr<Dialect> make_stateless_dialect(const DialectParts& parts) {
  return std::make_unique<StatelessDialect>(parts);
}

}  // namespace upstream
