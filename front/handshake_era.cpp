#include "front/handshake_era.hpp"

#include <fmt/format.h>

#include "front/batch.hpp"
#include "front/downgrade.hpp"
#include "front/session_record.hpp"
#include "rpc/crypto.hpp"

namespace front {
namespace {

using protocol::ErrorCode;
using protocol::Field;
using protocol::Json;
using protocol::Kind;
using protocol::Message;
using protocol::Method;
using protocol::Revision;
using protocol::Splice;

constexpr std::size_t most_elicitations = 100;

// No server has been asked yet, so this is all that any might have.
std::string capabilities_for(Revision revision) {
  std::string members =
      R"("tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"subscribe":true,"listChanged":true},"logging":{})";
  if (revision >= Revision::v2025_03_26) members += R"(,"completions":{})";
  if (revision >= Revision::v2025_11_25)
    members += R"(,"tasks":{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}})";
  return '{' + members + '}';
}

// Takes the object away too if the key was all that it had.
void remove_meta_key(const Message& message, Field key, Splice& text) {
  if (!message.has(key)) return;
  const auto parent = path_of(key).parent;
  const bool is_alone = message[parent].text().size() == message.member(key).text().size() + 2;
  text.remove(message.member(is_alone ? parent : key));
}

void remove_stateless_parts(const Message& reply, Splice& text) {
  if (reply.has(Field::result_type)) {
    for (const auto field : {Field::result_type, Field::ttl, Field::cache_scope})
      text.remove(reply.member(field));
  }
  remove_meta_key(reply, Field::server_info, text);
  for (const auto code :
       {ErrorCode::header_mismatch, ErrorCode::missing_capability, ErrorCode::unsupported_version}) {
    if (has_code(reply, code)) text.replace(reply[Field::error_code], "-32603");
  }
}

}  // namespace

class HandshakeEra::CallReply final : public gateway::Reply {
 public:
  CallReply(HandshakeEra& era, OutletPtr outlet) : era_{era}, outlet_{std::move(outlet)} {}
  ~CallReply() override {
    if (outlet_) outlet_->abandon();
  }

  void finish(const Message& reply, Splice& text) override {
    const auto& request = call->message();
    const bool of_tool = request.method() == Method::tools_call && call->route() != nullptr;
    text.replace(reply[Field::id], request[Field::id].text());
    remove_stateless_parts(reply, text);
    downgrade_result(reply, of_tool ? call->route()->entry : nullptr, era_.revision_, text);
    if (has_code(reply, ErrorCode::url_elicitation_required)) {
      for (const auto each : reply[Field::error_data]["elicitations"].elements())
        era_.expect_completion(each);
    }
    std::exchange(outlet_, nullptr)->finish(text, 200);
  }

  void notify(const Message& notice, Splice& text) override {
    const auto token = call->message()[Field::progress_token];
    if (!era_.is_wanted(notice, *outlet_) || (notice.method() == Method::progress && !token)) return;
    if (notice.method() == Method::progress) text.replace(notice[Field::progress_of], token.text());
    outlet_->send(text);
  }

  void ask(const upstream::QuestionPtr& question) override { era_.ask(question, *outlet_); }
  bool answers(Json id) const override { return same_scalar(call->message()[Field::id], id); }
  std::string_view header(std::string_view name) const override { return outlet_->header(name); }
  gateway::Adapter tool_adapter() const override { return adapt_tool_for_handshake; }
  gateway::Watch* watch() const override { return &era_; }

 private:
  HandshakeEra& era_;
  OutletPtr outlet_;
};

HandshakeEra::HandshakeEra(gateway::Session& session, OutletPtr standing, SessionRecord* record)
    : Watch{session}, session_{session}, standing_{std::move(standing)}, record_{record} {}

HandshakeEra::~HandshakeEra() {
  session_.cancel_all("the session has ended");
  refuse_questions();
}

bool HandshakeEra::receive(const Message& message, const OutletPtr& outlet) {
  const auto refuse = [&](ErrorCode code, const char* why, int status) {
    outlet->finish_text(protocol::error({}, {code, why}), status);
    return true;
  };
  if (message.kind() == Kind::batch) {
    if (revision_ > Revision::v2025_03_26)
      return refuse(ErrorCode::invalid_request, "Batches ended with MCP 2025-03-26.", 400);
    return receive_batch(message, outlet,
                         [this](const Message& member, const OutletPtr& to) { receive_one(member, to); });
  }
  if (!receive_one(message, outlet) && message.is_reply()) {
    return refuse(
        ErrorCode::internal_error,
        "This replica has not asked that question, and cannot pass the answer on: it is too large, too "
        "many have come, or Redis is down.",
        503);
  }
  return message.kind() == Kind::request;
}

// Returns false if it may be for another replica, and cannot get there.
bool HandshakeEra::receive_one(const Message& message, const OutletPtr& outlet) {
  if (message.kind() != Kind::request)
    return take_one_way(message) || record_ == nullptr || record_->pass_on(message);
  on_request(message, record_ != nullptr ? record_->noting(message, outlet) : outlet);
  return true;
}

void HandshakeEra::replay(const Message& message, const OutletPtr& outlet) {
  // An answer must not be taken for that to a question which the other has asked. Some clients count to 2^31.
  if (message.method() == Method::initialize)
    last_question_ = static_cast<std::int64_t>(rpc::random_between(1U << 24U, 1U << 30U));
  if (message.kind() == Kind::request) {
    on_request(message, outlet);
  } else {
    take_one_way(message);
  }
}

// Returns false if it may be for another replica too.
bool HandshakeEra::take_one_way(const Message& message) {
  if (message.is_reply()) {
    const auto question = take_question(message[Field::id]);
    if (!question) return false;
    message.kind() == Kind::result ? question->answer(message[Field::result])
                                   : question->refuse(message[Field::error]);
  } else if (message.method() == Method::cancelled) {
    return session_.cancel(message[Field::request_id], message[Field::params]["reason"].string());
  } else if (message.method() == Method::roots_changed) {
    session_.announce_roots();
    return false;
  }
  return true;
}

void HandshakeEra::on_request(const Message& request, const OutletPtr& outlet) {
  const auto id = request[Field::id].text();
  const auto method = request.method();
  if (info_of(method).sent_by == protocol::SentBy::any_client || method == Method::subscribe ||
      method == Method::tasks_list || method == Method::tasks_result) {
    // A client that skips the handshake, such as a person with a pipe, can do nothing but call.
    if (!caller_.peer) caller_.peer = std::make_shared<const protocol::Peer>(Json{}, Json{}, true);
    session_.call(request, caller_, std::make_unique<CallReply>(*this, outlet));
  } else if (method == Method::initialize && request[Field::params].text().size() > protocol::Peer::largest) {
    outlet->finish_text(
        protocol::error(id, {ErrorCode::invalid_params, std::string{protocol::Peer::too_large}}));
  } else if (method == Method::initialize) {
    outlet->finish_text(protocol::result(id, initialize(request)));
  } else if (method == Method::ping) {
    outlet->finish_text(protocol::result(id));
  } else if (method == Method::unsubscribe) {
    session_.settle_subscribing(request[Field::uri].string());
    unsubscribe(upstream::Topic::resource, request[Field::uri].string());
    outlet->finish_text(protocol::result(id));
  } else if (method != Method::set_level) {
    outlet->finish_text(protocol::error(id, method_not_found(request)));
  } else if (const auto level = protocol::log_level_named(request[Field::level])) {
    session_.want_logs(*(caller_.log_level = level));
    outlet->finish_text(protocol::result(id));
  } else {
    outlet->finish_text(protocol::error(id, {ErrorCode::invalid_params, "Unknown log level."}));
  }
}

std::string HandshakeEra::initialize(const Message& request) {
  const auto params = request[Field::params].members();
  revision_ = protocol::handshake_revision_named(find(params, "protocolVersion").value.string())
                  .value_or(protocol::last_handshake_revision);
  caller_.peer = std::make_shared<const protocol::Peer>(find(params, "capabilities").value,
                                                        find(params, "clientInfo").value, true);
  is_initialized_ = true;
  session_.introduce(caller_.peer);
  const auto instructions = session_.instructions();
  return fmt::format(R"({{"protocolVersion":"{}","capabilities":{},"serverInfo":{}{}}})", name_of(revision_),
                     capabilities_for(revision_), protocol::own_info,
                     instructions.empty() ? "" : R"(,"instructions":)" + protocol::quote(instructions));
}

void HandshakeEra::ask(const upstream::QuestionPtr& question, Outlet& outlet) {
  const Json params{question->params};
  Splice readable{question->params};
  if (const auto lacking = caller_.peer->lacks(question->method, params); !lacking.empty()) {
    question->refuse(ErrorCode::method_not_found,
                     fmt::format("The client has not declared the capability {}.", lacking));
    return;
  }
  if (!downgrade_question(question->method, params, revision_, readable)) {
    question->refuse(
        ErrorCode::invalid_params,
        fmt::format("The client speaks MCP {}, which cannot express this request.", name_of(revision_)));
    return;
  }
  if (params["mode"].is("url") && !params["elicitationId"]) {
    readable.insert(params, readable.keep(fmt::format(R"("elicitationId":"{}")", rpc::unguessable_id())));
  }
  expect_completion(params);

  const auto id = ++last_question_;
  const auto request = protocol::request(std::to_string(id), question->method, readable.str());
  if (!can_answer_ || !(outlet.send_text(request) || standing_->send_text(request))) {
    question->refuse(ErrorCode::internal_error, "The client cannot be reached.");
    return;
  }
  questions_[id] = question;
  question->on_withdrawn = [this, id] {
    standing_->send_text(protocol::notification(Method::cancelled, fmt::format(R"({{"requestId":{}}})", id)));
    questions_.erase(id);
  };
}

upstream::QuestionPtr HandshakeEra::take_question(Json id) {
  auto taken = questions_.extract(id.integer().value_or(0));
  return taken ? taken.mapped() : nullptr;
}

bool HandshakeEra::on_unreadable_answer(Json id, protocol::Flaw flaw) {
  const auto question = take_question(id);
  if (question)
    question->refuse(ErrorCode::internal_error, fmt::format("The client's answer {}.", describe(flaw)));
  return question != nullptr;
}

void HandshakeEra::refuse_questions() {
  can_answer_ = false;
  for (const auto& [id, question] : std::exchange(questions_, {})) {
    question->refuse(ErrorCode::internal_error, "The client has gone.");
  }
}

void HandshakeEra::expect_completion(Json elicitation) {
  const auto id = elicitation["elicitationId"];
  if (!id) return;
  if (elicitations_.size() == most_elicitations) elicitations_.erase(elicitations_.begin());
  elicitations_.push_back(id.string());
}

bool HandshakeEra::is_wanted(const Message& notice, const Outlet& outlet) {
  switch (notice.method()) {
    case Method::log:
      return !outlet.is_behind() &&
             (!caller_.log_level || protocol::log_level_named(notice[Field::level]) >= caller_.log_level);
    case Method::progress:
    case Method::unknown: return !outlet.is_behind();
    case Method::elicitation_complete:
      return std::erase(elicitations_, notice[Field::params]["elicitationId"].string()) > 0;
    case Method::tools_changed:
    case Method::prompts_changed:
    case Method::resources_changed:
    case Method::resource_updated:
    case Method::task_status: return true;
    default: return false;
  }
}

void HandshakeEra::notify(const Message& notice, Splice& text) {
  if (!is_initialized_ || !is_wanted(notice, *standing_)) return;
  remove_meta_key(notice, Field::subscription_id, text);
  standing_->send(text);
}

}  // namespace front
