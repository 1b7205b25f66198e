#include "gateway/call.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "gateway/gateway.hpp"
#include "gateway/session.hpp"
#include "upstream/credentials.hpp"

namespace gateway {

using metrics::Outcome;
using protocol::Field;
using protocol::Message;
using protocol::Method;
using upstream::Cause;

namespace {

Outcome outcome_of(const Message& reply) {
  if (reply.kind() == protocol::Kind::error) return Outcome::error;
  return reply[Field::is_error].is_true() ? Outcome::tool_error : Outcome::ok;
}

}  // namespace

Call::Call(Session& session, const Message& request, protocol::Caller caller, std::unique_ptr<Reply> reply)
    : session_{session},
      number_{session.gateway().next_call_number()},
      request_{request, &session.client().account},
      caller_{std::move(caller)},
      reply_{std::move(reply)} {
  flight.started = rpc::Clock::now();
  reply_->call = this;
  if (auto* tracer = session.gateway().tracer()) trace_ = std::make_unique<Trace>(*tracer, *this);
}

void Call::rewrite(protocol::Splice& edited) {
  protocol::OwnedMessage rewritten{edited.str(), &session_.client().account};
  if (!as_sent_) as_sent_ = std::make_unique<protocol::OwnedMessage>(std::move(request_));
  request_ = std::move(rewritten);
}

void Call::set_subject(std::string_view server, std::string own_name) {
  server_name_ = server;
  own_name_ = std::move(own_name);
}

const std::string& Call::server_name() const {
  if (instance_) return instance_->server().name;
  return route_ != nullptr ? catalogue_->setup->rules(route_->seat).name : server_name_;
}

void Call::set_route(CataloguePtr catalogue, const Route& route) {
  catalogue_ = std::move(catalogue);
  route_ = &route;
}

void Call::forward(Field field) { forward(session_.instance(route_->seat), field, {}); }

void Call::forward(std::shared_ptr<upstream::Instance> instance, Field field, std::string own_name) {
  instance_ = std::move(instance);
  renamed_ = field;
  own_name_ = std::move(own_name);
  ++instance_->server().metrics.in_flight;
  if (auto* tracer = session_.gateway().tracer(); tracer != nullptr && trace_)
    trace_->on_forward(*tracer, *this, instance_->server(), subject());
  // A call that has waited for a listing was read at another time than the loop knows of.
  const auto read_at = session_.gateway().loop().read_at;
  own_time_ = guard_ || read_at == rpc::TimePoint{} ? rpc::Duration{} : rpc::Clock::now() - read_at;
  instance_->send(*this);
}

void Call::edit(protocol::Splice& request) const {
  const auto shown = request_[renamed_];
  if (route_ != nullptr) {
    request.replace(shown, route_->entry->name_json);
  } else if (!shown.is(own_name_)) {
    request.replace(shown, request.keep(protocol::quote(own_name_)));
  }
  for (const auto field : {Field::arguments, Field::meta}) {
    if (request_[field].is_null()) request.replace(request_[field], "{}");
  }
}

std::string_view Call::subject() const { return route_ != nullptr ? route_->entry->name : own_name_; }

upstream::OwnerId Call::owner() const { return session_.id(); }

void Call::on_reply(const Message& reply) {
  if (reply.kind() == protocol::Kind::result && !reply[Field::result].is_object()) {
    on_failure({Cause::bad_reply, "sent a result that is not an object"});
    return;
  }
  // An error may quote the request's headers, and a login that clients share is none of theirs.
  const auto* credentials = instance_->server().credentials();
  if (credentials != nullptr && outcome_of(reply) != Outcome::ok && !credentials->token().empty() &&
      reply.text().find(credentials->token()) != std::string_view::npos) {
    const protocol::OwnedMessage hidden{
        boost::replace_all_copy(std::string{reply.text()}, credentials->token(), "***")};
    if (hidden.flaw() == protocol::Flaw::none) {
      finish(hidden);
      return;
    }
  }
  protocol::Splice text{reply};
  show_links(reply, text);
  show_tasks(reply, text);
  finish(reply, text, outcome_of(reply));
}

void Call::show_links(const Message& reply, protocol::Splice& text) {
  const auto& server = instance_->server().name;
  for (const auto link : reply.links()) {
    // What was read by an alias comes back by one. The URI that was read needs no claim.
    const bool by_alias = renamed_ == Field::uri && !request_[Field::uri].is(own_name_);
    const bool keeps_uri = !by_alias && ((renamed_ == Field::uri && link.is(own_name_)) ||
                                         session_.claim_link(*instance_, link));
    if (!keeps_uri) text.replace(link, text.keep(protocol::quote(alias_for(server, link.string()))));
  }
}

void Call::show_tasks(const Message& reply, protocol::Splice& text) {
  if (renamed_ == Field::task_id) {
    for (const auto id : {reply[Field::result_task_id], reply[Field::result_related_task]["taskId"]}) {
      text.replace(id, request_[Field::task_id].text());
    }
    return;
  }
  auto id = reply[Field::result_type].is("task") ? reply[Field::result_task_id] : protocol::Json{};
  if (request_.has(Field::task)) id = reply[Field::result_task]["taskId"];
  if (!id.is_string()) return;

  const auto& task = start_task(session_, {{},
                                           id.string(),
                                           instance_,
                                           session_.id(),
                                           caller_.repeats_requests,
                                           flight.id,
                                           std::string{request_[Field::progress_token].text()}});
  for (const auto place : {id, reply[Field::result_related_task]["taskId"]}) {
    text.replace(place, text.keep(protocol::quote(task.id)));
  }
}

void Call::on_failure(const upstream::Failure& failure) {
  own_time_.reset();
  fail(instance_->server(), failure);
}

void Call::on_notice(const Message& notice) {
  protocol::Splice text{notice};
  if (session_.show_task(*instance_, notice[Field::related_task]["taskId"], text))
    reply_->notify(notice, text);
}

void Call::on_question(const upstream::QuestionPtr& question) {
  reply_->ask(session_.show_question(*instance_, question));
}

void Call::finish(const Message& reply) {
  protocol::Splice text{reply};
  finish(reply, text, outcome_of(reply));
}

void Call::finish(const Message& reply, protocol::Splice& text, Outcome outcome, std::string_view rule) {
  reply_->finish(reply, text);
  end(outcome, rule, &reply);
}

void Call::finish_as(const std::string& reply, Outcome outcome, std::string_view rule) {
  const protocol::OwnedMessage message{reply};
  protocol::Splice text{message};
  finish(message, text, outcome, rule);
}

void Call::answer(std::string_view result) {
  finish_as(protocol::result(protocol::any_id, result), Outcome::ok);
}

void Call::refuse(const protocol::Error& error) {
  finish_as(protocol::error(protocol::any_id, error), Outcome::error);
}

void Call::hide(std::string_view rule, const protocol::Error& error) {
  finish_as(protocol::error(protocol::any_id, error), Outcome::denied, rule);
}

std::string Call::failure_reply(const std::string& text, bool as_protocol_error) const {
  if (as_protocol_error || request_.method() != Method::tools_call) {
    return protocol::error(protocol::any_id, {protocol::ErrorCode::internal_error, text});
  }
  return protocol::result(protocol::any_id, protocol::tool_error(text));
}

std::string Call::tell(std::string_view text) const {
  return logging::without_secrets(fmt::format("{} (call {}-{})", text, session_.gateway().run(), number_));
}

void Call::log(logging::Level level, const std::string& text) const {
  logging::write(
      level,
      fmt::format("{} {}: {}", name_of(request_.method()), route_ != nullptr ? route_->name : "", text),
      trace_ ? trace_->id() : "");
}

// A client on this machine that can show a link is given one, in the form in which a server would give it.
bool Call::offers_login(upstream::Server& server, const std::string& text) {
  auto* credentials = server.credentials();
  const bool takes_links = caller_.peer->lacks(Method::elicit, protocol::Json{R"({"mode":"url"})"}).empty();
  if (credentials == nullptr || credentials->account().settings.is_for_machine ||
      session_.kind() != Session::Kind::sole || !takes_links ||
      text.find(credentials->remedy()) == std::string::npos) {
    return false;
  }
  flight.stage = Flight::Stage::queued;  // the server has no more part in it
  credentials->offer_login(guard()([this, text, name = server.name](const std::string& url) {
    if (url.empty()) {
      finish_as(failure_reply(text, false), Outcome::error);
      return;
    }
    refuse(
        {protocol::ErrorCode::url_elicitation_required, text,
         fmt::format(
             R"({{"elicitations":[{{"mode":"url","elicitationId":"login-{0}","message":"Log in to {0}.","url":{1}}}]}})",
             name, protocol::quote(url))});
  }));
  return true;
}

void Call::deny(std::string_view rule, const std::string& text) {
  const auto told = tell(text);
  log(logging::Level::info, fmt::format("refused by {}: {}", rule, told));
  finish_as(failure_reply(told, false), Outcome::denied, rule);
}

void Call::fail(upstream::Server& server, const upstream::Failure& failure) {
  server.metrics.count(failure.cause);
  const auto told = tell(fmt::format("Server \"{}\" {}.", server.name, failure.text));
  server.metrics.last_error = logging::without_secrets(failure.text);
  log(logging::Level::warning, told);
  if (failure.cause == Cause::login_needed && offers_login(server, told)) return;
  // A fault of the transport is nothing that the model could put right.
  finish_as(failure_reply(told, failure.cause == Cause::http_error || failure.cause == Cause::disconnected),
            failure.cause == Cause::timeout ? Outcome::timeout : Outcome::error);
}

void Call::fail_quietly(const std::string& text) {
  finish_as(failure_reply(text, false), Outcome::tool_error);
}

void Call::cancel(std::string_view reason) {
  if (instance_) instance_->withdraw(*this, reason);
  own_time_.reset();
  end(Outcome::cancelled, {}, nullptr);
}

void Call::review_rights() {
  if (!instance_) return;  // it will be routed again
  const auto& setup = session_.setup();
  const auto seat = setup.seat_of(server_name());
  bool is_hidden = !seat;
  if (seat && route_ != nullptr) {
    is_hidden =
        (request_.method() == Method::tools_call ? judge_tool : judge_prompt)(setup, *seat, *route_->entry)
            .hidden_by.has_value();
  } else if (seat && renamed_ != Field::task_id) {
    is_hidden = hides_uri(setup, *seat, own_name_);
  }
  if (!is_hidden) return;
  instance_->withdraw(*this, "it is no longer allowed");
  own_time_.reset();
  deny("reload",
       "The gateway's config has changed, and no longer allows this call. It may have run in part.");
}

}  // namespace gateway
