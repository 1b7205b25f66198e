// Shows a session what its servers say: which notices and questions are its own, and under which names.
#include "gateway/gateway.hpp"

namespace gateway {

using protocol::Field;
using protocol::Json;
using protocol::Message;
using protocol::Method;
using upstream::Instance;
using upstream::Topic;

void Session::on_notice(Instance& instance, const Message& notice) {
  if (!setup_->profiles.empty()) {
    const auto seat = *seat_of(instance.server().name);
    const bool is_about_resources = notice.method() == Method::resources_changed;
    if (!present_catalogue().is_usable(seat) || (is_about_resources && !reaches_resources(*setup_, seat)))
      return;
  }
  for (auto* watch : watches_) {
    protocol::Splice text{notice};
    if (show_notice(instance, notice, *watch, text)) watch->notify(notice, text);
  }
}

bool Session::show_notice(const Instance& instance, const Message& notice, const Watch& watch,
                          protocol::Splice& text) const {
  const auto show_subscribed = [&](Topic topic, Json own) {
    const auto shown = watch.subscribed_as(topic, instance, own.string());
    if (shown && !own.is(*shown)) text.replace(own, text.keep(protocol::quote(*shown)));
    return shown.has_value();
  };
  switch (notice.method()) {
    case Method::resource_updated:
      return !hides_uri(*setup_, *seat_of(instance.server().name), notice[Field::uri].string()) &&
             show_subscribed(Topic::resource, notice[Field::uri]);
    case Method::task_changed: return show_subscribed(Topic::task, notice[Field::task_id]);
    case Method::task_status:
      return owns_task(instance, notice[Field::task_id].string()) &&
             show_task(instance, notice[Field::task_id], text);
    case Method::progress: {
      const auto* task =
          client_->tasks.find_by_progress(instance, notice[Field::progress_of].integer().value_or(0));
      if (task == nullptr || task->session != id_ || task->progress_token.empty()) return false;
      text.replace(notice[Field::progress_of], task->progress_token);
      break;
    }
    default: break;
  }
  return show_task(instance, notice[Field::related_task]["taskId"], text);
}

void Session::on_question(Instance& instance, const upstream::QuestionPtr& question) {
  const auto watch = std::ranges::find_if(watches_, &Watch::takes_questions);
  if (watch != watches_.end() && present_catalogue().is_usable(*seat_of(instance.server().name))) {
    (*watch)->ask(show_question(instance, question));
  } else {
    question->refuse(protocol::ErrorCode::internal_error,
                     "The client can be asked only during one of its calls.");
  }
}

const Task* Session::find_task(const std::string& id) {
  const auto* task = client_->tasks.find(id);
  if (task == nullptr) task = adopt_task(*this, id);
  return task != nullptr && seat_of(task->instance.lock()->server().name) ? task : nullptr;
}

bool Session::owns_task(const Instance& instance, const std::string& task) const {
  const auto* found = client_->tasks.find(instance, task);
  return found != nullptr && found->session == id_;
}

bool Session::show_task(const Instance& instance, Json own_id, protocol::Splice& text) const {
  if (!own_id) return true;
  const auto* task = client_->tasks.find(instance, own_id.string());
  if (task != nullptr) text.replace(own_id, text.keep(protocol::quote(task->id)));
  return task != nullptr;
}

upstream::QuestionPtr Session::show_question(const Instance& instance,
                                             const upstream::QuestionPtr& question) const {
  const auto related_task = [](Json object) {
    return object["_meta"][path_of(Field::related_task).key]["taskId"];
  };
  const auto own_id = related_task(Json{question->params});
  protocol::Splice params{question->params};
  if (!own_id || !show_task(instance, own_id, params)) return question;

  // The answer names the task too, and must do so by the server's id.
  auto shown = std::make_shared<upstream::Question>(
      question->method, Json{params.str()}, [=, own = std::string{own_id.text()}](Json result, Json error) {
        protocol::Splice answer{result.text()};
        answer.replace(related_task(result), own);
        if (result) question->answer(Json{answer.str()});
        if (error) question->refuse(error);
      });
  question->on_withdrawn = [weak = std::weak_ptr{shown}] {
    if (const auto open = weak.lock()) open->withdraw();
  };
  return shown;
}

bool Session::claim_link(const Instance& instance, Json uri) {
  // A server without resources can only be pointing elsewhere.
  if (!instance.listing() || !instance.listing()->features.resources) return true;
  const auto text = uri.string();
  const auto& server = instance.server().name;
  const auto app_owner = catalogue()->app_owner(text);
  return app_owner ? setup_->rules(*app_owner).name == server
                   : uris().claim(server, text, UriOwners::Claim::linked);
}

}  // namespace gateway
