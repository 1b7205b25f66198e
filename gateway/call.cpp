#include "gateway/call.hpp"

#include "gateway/gateway.hpp"
#include "gateway/session.hpp"
#include "metrics/log.hpp"

namespace gateway {

using metrics::Outcome;
using protocol::Field;
using protocol::Message;
using protocol::Method;
using upstream::Cause;

Call::Call(Session& session, const Message& request, protocol::Caller caller, std::unique_ptr<Reply> reply)
    : session_{session},
      request_{request, &session.client().account},
      caller_{std::move(caller)},
      reply_{std::move(reply)} {
  flight.started = rpc::Clock::now();
  reply_->call = this;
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
  protocol::Splice text{reply};
  show_links(reply, text);
  show_tasks(reply, text);
  reply_->finish(reply, text);
  if (reply.kind() == protocol::Kind::error) {
    end(Outcome::error);
  } else {
    end(reply[Field::is_error].is_true() ? Outcome::tool_error : Outcome::ok);
  }
}

void Call::show_links(const Message& reply, protocol::Splice& text) {
  const auto& server = instance_->server().name;
  for (const auto link : reply.links()) {
    // What was read by an alias comes back by one.
    const bool keeps_uri =
        renamed_ == Field::uri ? request_[Field::uri].is(own_name_) : session_.claim_link(*instance_, link);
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

  instance_->note_task(id.string(), flight.id);
  const auto& task = session_.client().tasks.add({{},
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
  auto& server = instance_->server();
  server.metrics.count(failure.cause);
  // A fault of the transport is nothing that the model could put right.
  fail(fmt::format("Server \"{}\" {}.", server.name, failure.text),
       failure.cause == Cause::timeout ? Outcome::timeout : Outcome::error,
       failure.cause == Cause::http_error || failure.cause == Cause::disconnected);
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
  finish(reply, reply.kind() == protocol::Kind::error ? Outcome::error : Outcome::ok);
}

void Call::finish(const Message& reply, Outcome outcome) {
  protocol::Splice text{reply};
  reply_->finish(reply, text);
  end(outcome);
}

void Call::answer(std::string_view result) {
  finish(protocol::OwnedMessage{protocol::result(protocol::any_id, result)});
}

void Call::refuse(const protocol::Error& error, Outcome outcome) {
  finish(protocol::OwnedMessage{protocol::error(protocol::any_id, error)}, outcome);
}

void Call::fail(const std::string& text, Outcome outcome, bool as_protocol_error) {
  const auto told =
      logging::without_secrets(fmt::format("{} (call {})", text, session_.gateway().next_call_id()));
  logging::warning("{} {}: {}", name_of(request_.method()), route_ != nullptr ? route_->name : "", told);
  if (as_protocol_error || request_.method() != Method::tools_call) {
    refuse({protocol::ErrorCode::internal_error, told}, outcome);
  } else {
    finish(protocol::OwnedMessage{protocol::result(protocol::any_id, protocol::tool_error(told))}, outcome);
  }
}

void Call::cancel(std::string_view reason) {
  if (instance_) instance_->withdraw(*this, reason);
  end(Outcome::cancelled);
}

void Call::end(Outcome outcome) {
  const auto now = rpc::Clock::now();
  if (instance_) {
    --instance_->server().metrics.in_flight;
    instance_->note_use(now);
  }
  auto& all = session_.gateway().metrics();
  const auto method = request_.method();
  metrics::Series* series = nullptr;
  if (route_ != nullptr && method == Method::tools_call) {
    if (route_->series == nullptr)
      route_->series = &all.series(method, catalogue_->setup->rules(route_->seat).name, route_->entry->name);
    series = route_->series;
  } else {
    series = &all.series(method, instance_ ? instance_->server().name : "", "");
  }
  const auto until = flight.open_questions > 0 ? flight.asking_since : now;
  series->observe(outcome, until - flight.started - flight.time_asking);
  session_.destroy(*this);
}

}  // namespace gateway
