#include "front/stateless_reply.hpp"

#include <fmt/format.h>

#include "gateway/gateway.hpp"

namespace front {
namespace {

using namespace std::chrono_literals;
using protocol::ErrorCode;
using protocol::Field;
using protocol::Json;
using protocol::Message;
using protocol::Method;
using protocol::Splice;

constexpr std::size_t most_parked = 1000;
constexpr auto time_to_gather_questions = 10ms;  // those asked together make one round

// `execution` is about 2025-11-25's tasks, which this client cannot start.
bool adapt_tool(const upstream::Entry& tool, Splice& definition) {
  if (tool.json.find("\"execution\"") == std::string::npos) return true;
  const auto execution = Json{tool.json}.member("execution");
  definition.remove(execution);
  return !execution.value["taskSupport"].is("required");
}

std::string input_request(std::string_view key, Method method, Json params) {
  Splice text{params.text()};
  text.remove(params.member("elicitationId"));
  return fmt::format(R"("{}":{{"method":"{}","params":{}}})", key, name_of(method), text.str());
}

std::string missing_capability(std::string_view lacking) {
  return protocol::error(
      protocol::any_id,
      {ErrorCode::missing_capability, fmt::format("The server needs the client capability {}.", lacking),
       fmt::format(R"({{"requiredCapabilities":{}}})", lacking)});
}

bool may_ask(Method method) {
  return method == Method::tools_call || method == Method::prompts_get || method == Method::resources_read;
}

}  // namespace

StatelessReply::StatelessReply(StatelessEra& era, OutletPtr outlet) : era_{era} { attach(std::move(outlet)); }

StatelessReply::~StatelessReply() {
  if (outlet_) detach()->abandon();
  if (!parked_) return;
  parked_->reply = nullptr;
  if (!parked_->outcome) era_.parked_.erase(parked_->number);
}

void StatelessReply::attach(OutletPtr outlet) {
  outlet_ = std::move(outlet);
  outlet_->on_hangup([this] { call->cancel("the client has hung up"); });
}

OutletPtr StatelessReply::detach() {
  outlet_->on_hangup(nullptr);
  return std::exchange(outlet_, nullptr);
}

bool StatelessReply::answers(Json id) const { return outlet_ && same_scalar(request()[Field::id], id); }

gateway::Adapter StatelessReply::tool_adapter() const { return adapt_tool; }

std::optional<protocol::Error> StatelessReply::vet(std::span<const rpc::MirroredArgument> mirrored) const {
  return outlet_->vet(mirrored, request()[Field::arguments]);
}

void StatelessReply::finish(const Message& reply, Splice& text) {
  if (const auto substitute = substitute_for(reply)) {
    const protocol::OwnedMessage instead{*substitute};
    Splice its_text{instead};
    deliver(instead, its_text);
    return;
  }
  const auto state = reply[Field::next_request_state];
  if (state.is_string() && reply[Field::result_type].is("input_required")) {
    text.replace(state, text.keep(era_.seal(state.text(), request())));
  }
  deliver(reply, text);
}

// Where this era says in another way what the server has said.
std::optional<std::string> StatelessReply::substitute_for(const Message& reply) const {
  if (!lacking_.empty() && (reply.kind() == protocol::Kind::error || reply[Field::is_error].is_true())) {
    return missing_capability(lacking_);
  }
  if (!has_code(reply, ErrorCode::url_elicitation_required)) return std::nullopt;
  std::string questions;
  for (int count = 0; const auto params : reply[Field::error_data]["elicitations"].elements()) {
    if (const auto lacking = caller().peer->lacks(Method::elicit, params); !lacking.empty())
      return missing_capability(lacking);
    protocol::add_item(questions, input_request(fmt::format("url{}", ++count), Method::elicit, params));
  }
  if (!may_ask(request().method()))
    return protocol::error(protocol::any_id, {ErrorCode::internal_error, describe_error(reply)});
  return input_required(questions, {});  // the server has asked for the request to be sent again
}

std::string StatelessReply::input_required(std::string_view questions, std::string_view state) const {
  return protocol::result(
      protocol::any_id,
      fmt::format(R"({{"resultType":"input_required","inputRequests":{{{}}},"requestState":{}}})", questions,
                  era_.seal(state, request())));
}

void StatelessReply::deliver(const Message& reply, Splice& text) {
  int status = 200;
  if (reply.kind() == protocol::Kind::result) {
    complete_result(reply, request().method(), text);
  } else if (has_code(reply, ErrorCode::resource_not_found)) {
    text.replace(reply[Field::error_code], "-32602");
  } else {
    status = status_for(static_cast<ErrorCode>(reply[Field::error_code].integer().value_or(0)));
  }
  if (outlet_) {
    text.replace(reply[Field::id], request()[Field::id].text());
    detach()->finish(text, status);
  } else {
    parked_->outcome.emplace(text.str());
    parked_->status = status;
  }
}

void StatelessReply::notify(const Message& notice, Splice& text) {
  if (!outlet_ || outlet_->is_behind()) return;
  const auto token = request()[Field::progress_token];
  const auto& least_level = caller().log_level;
  if (notice.method() == Method::progress && token) {
    text.replace(notice[Field::progress_of], token.text());
    outlet_->send(text);
  } else if (notice.method() == Method::unknown ||
             (notice.method() == Method::log && least_level &&
              protocol::log_level_named(notice[Field::level]) >= least_level)) {
    outlet_->send(text);
  }
}

void StatelessReply::ask(const upstream::QuestionPtr& question) {
  if (const auto lacking = caller().peer->lacks(question->method, Json{question->params}); !lacking.empty()) {
    lacking_ = lacking;
    question->refuse(ErrorCode::method_not_found,
                     fmt::format("The client has not declared the capability {}.", lacking));
    return;
  }
  if (!may_ask(request().method()) || !era_.can_park_ || (outlet_ && era_.parked_.size() >= most_parked)) {
    question->refuse(
        ErrorCode::internal_error,
        "The client cannot be asked during this request, or has left 1,000 questions unanswered.");
    return;
  }
  if (!parked_) {
    parked_ = std::make_shared<Parked>(era_.session_.gateway().loop());
    parked_->reply = this;
  }
  parked_->questions[fmt::format("q{}", ++parked_->last_question)] = question;
  if (outlet_ && !parked_->timer) parked_->after(time_to_gather_questions, [this] { park(); });
}

void StatelessReply::park() {
  parked_->timer.reset();
  std::erase_if(parked_->questions, [](const auto& each) { return !each.second->is_open(); });
  if (parked_->questions.empty()) return;
  std::string questions;
  for (const auto& [key, question] : parked_->questions) {
    protocol::add_item(questions, input_request(key, question->method, Json{question->params}));
  }
  auto& gateway = era_.session_.gateway();
  const auto number = parked_->number = gateway.next_call_number();
  era_.parked_[number] = parked_;
  parked_->after(era_.session_.setup().config.limits.question_time,
                 [&era = era_, number] { give_up(era, number); });

  const protocol::OwnedMessage reply{
      input_required(questions, fmt::format(R"(["{}",{}])", gateway.run(), number))};
  Splice text{reply};
  deliver(reply, text);
}

void StatelessReply::give_up(StatelessEra& era, std::uint64_t number) {
  const auto parked = era.parked_.extract(number).mapped();
  parked->questions.clear();
  if (parked->reply != nullptr) parked->reply->call->cancel("the client did not answer");
}

void StatelessReply::resume(StatelessEra& era, std::uint64_t number, const Message& request,
                            const protocol::Caller& caller, const OutletPtr& outlet) {
  const auto responses = request[Field::input_responses];
  const auto answers = responses.members();
  if ((responses && !responses.is_object()) ||
      !std::ranges::all_of(answers, [](const protocol::Member& each) { return each.value.is_object(); })) {
    refuse(*outlet, request[Field::id],
           {ErrorCode::invalid_params, "inputResponses must map each key to a result."});
    return;
  }
  const auto parked = era.parked_.extract(number).mapped();
  parked->timer.reset();
  parked->number = 0;
  for (const auto& [key, answer] : answers) {
    if (const auto question = parked->questions.extract(key.string())) question.mapped()->answer(answer);
  }

  if (auto* reply = parked->reply) {
    reply->repeat_ = std::make_unique<Repeat>(
        Repeat{protocol::OwnedMessage{request, &era.session_.client().account}, caller});
    reply->attach(outlet);
    reply->park();  // if any question is left
  } else {
    Splice text{*parked->outcome};
    text.replace((*parked->outcome)[Field::id], request[Field::id].text());
    outlet->finish(text, parked->status);
  }
}

}  // namespace front
