// Toward a server of 2024-11-05 to 2025-11-25, which keeps a session and sends requests of its own.
#include <fmt/format.h>

#include "metrics/log.hpp"
#include "upstream/dialect.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::Field;
using protocol::Json;
using protocol::Message;
using protocol::Method;

constexpr std::size_t most_open_questions = 1000;
constexpr std::size_t most_tasks = 100'000;

class HandshakeDialect final : public Dialect, private DialectParts {
 public:
  explicit HandshakeDialect(const DialectParts& parts)
      : DialectParts{parts}, level_wait_{server.context.loop, [this] { end_level_wait(); }} {}

  ~HandshakeDialect() override {
    guard_.renew();
    for (const auto& [id, open] : questions_) {
      if (const auto question = open.lock()) question->withdraw();
    }
  }

  void start(rpc::Task then) override {
    set_log_level();

    then();
  }

  void encode(const Request& request, protocol::Splice& text) override {
    const auto& message = request.message();
    for (const auto field : {Field::protocol_version, Field::client_capabilities, Field::client_info,
                             Field::log_level, Field::request_state, Field::input_responses}) {
      if (message.has(field)) text.remove(message.member(field));
    }
  }

  bool takes(const Message& message, CallId carrier) override {
    if (message.kind() == protocol::Kind::request) {
      on_request(message, carrier);
      return true;
    }
    if (message.method() != Method::cancelled) return false;
    if (auto open = questions_.extract(std::string{message[Field::request_id].text()})) {
      if (const auto question = open.mapped().lock()) question->withdraw();
    }
    return true;
  }

  Method health_check() const override { return Method::ping; }

  void set_log_level() override {
    if (!wishes.log_level || !features.logging) return;
    // On HTTP a call could overtake this, so calls wait for the answer, though not for a busy server.
    if (!level_wait_.is_set()) calls.hold();
    level_wait_.in(1s);
    calls.ask(Method::set_level, fmt::format(R"({{"level":"{}"}})", name_of(*wishes.log_level)),
              guard_([this](const Answer& /*answer*/) {
                if (level_wait_.is_set()) end_level_wait();
              }),
              Calls::Haste::urgent);
  }

  void subscribe(Topic topic, const std::string& name, OnAnswer on_answer) override {
    if (topic == Topic::resource) {
      calls.ask(Method::subscribe, about(name), std::move(on_answer));
    } else {
      on_answer({});  // a task's status comes unasked
    }
  }

  void unsubscribe(Topic topic, const std::string& name) override {
    if (topic == Topic::resource && !link.has_company()) calls.ask(Method::unsubscribe, about(name), nullptr);
  }

  void announce_roots() override { link.send_text(protocol::notification(Method::roots_changed)); }

 private:
  static std::string about(const std::string& uri) {
    return fmt::format(R"({{"uri":{}}})", protocol::quote(uri));
  }

  // The client's answer, as this server can take it and is entitled to.
  std::string readable(Method method, Json answer) {
    protocol::Splice text{answer.text()};
    if (const auto task = answer["task"]["taskId"]; task && tasks_.size() < most_tasks)
      tasks_.insert(task.string());
    for (const auto task : method == Method::tasks_list ? answer["tasks"].elements() : std::vector<Json>{}) {
      if (!tasks_.contains(task["taskId"].string())) text.remove({{}, task});
    }
    if (method != Method::sample || revision >= protocol::Revision::v2025_11_25) return text.str();

    // Before 2025-11-25 a sampled message has one block and not a list, and before 2025-03-26 no audio.
    const auto content = answer["content"];
    const auto blocks = content.is_array() ? content.elements() : std::vector{content};
    if (blocks.size() == 1 &&
        (revision >= protocol::Revision::v2025_03_26 || !blocks.front()["type"].is("audio"))) {
      text.replace(content, blocks.front().text());
      return text.str();
    }
    std::string joined;
    for (const auto block : blocks)
      joined += block["text"] ? block["text"].string()
                              : fmt::format("[{} ({})]", block["type"].string(), block["mimeType"].string());
    text.replace(content, text.keep(protocol::text_block(joined)));
    return text.str();
  }

  // A client may make a task of a question. A server can then ask after that task, and no other's.
  bool is_about_own_task(const Message& request) const {
    const auto method = request.method();
    const bool names_task =
        method == Method::tasks_get || method == Method::tasks_result || method == Method::tasks_cancel;
    return names_task ? tasks_.contains(request[Field::task_id].string())
                      : method == Method::tasks_list && !tasks_.empty();
  }

  void end_level_wait() {
    level_wait_.cancel();
    calls.release();
  }

  void on_request(const Message& request, CallId carrier) {
    const std::string id{request[Field::id].text()};
    if (!is_question(request.method()) && !is_about_own_task(request)) {
      link.send_text(protocol::error(id, method_not_found(request)));
      return;
    }
    if (questions_.size() >= most_open_questions || questions_.contains(id)) {
      link.send_text(protocol::error(id, {protocol::ErrorCode::invalid_request,
                                          "That id is in use, or 1,000 questions are open already."}));
      return;
    }
    const auto question = host.pose(
        request.method(), request[Field::params], carrier,
        guard_([this, id, method = request.method()](Json result, Json error) {
          questions_.erase(id);
          if (result) link.send_text(protocol::result(id, readable(method, result)));
          if (error)
            link.send_text(fmt::format(R"({{"jsonrpc":"2.0","id":{},"error":{}}})", id, error.text()));
        }));
    if (question->is_open()) questions_.emplace(id, question);
  }

  std::map<std::string, std::weak_ptr<Question>> questions_;  // by the server's id
  std::set<std::string> tasks_;
  rpc::Timer level_wait_;
  rpc::Guard guard_;
};

}  // namespace

std::unique_ptr<Dialect> make_handshake_dialect(const DialectParts& parts) {
  return std::make_unique<HandshakeDialect>(parts);
}

}  // namespace upstream
