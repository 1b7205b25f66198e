#include "front/listen.hpp"

#include <fmt/format.h>

namespace front {
namespace {

using protocol::Field;
using protocol::Json;
using protocol::Message;
using protocol::Method;

constexpr std::string_view resources_key = "resourceSubscriptions";
constexpr std::string_view tasks_key = "taskIds";
constexpr std::size_t most_held_back = 1000;

}  // namespace

// A URI's server is found, and its rules applied, by the same call as for resources/subscribe.
class Listen::Subscribing final : public gateway::Reply {
 public:
  Subscribing(Listen& listen, std::string uri) : listen_{listen.self_}, uri_{std::move(uri)} {}

  void finish(const Message& reply, protocol::Splice& /*text*/) override {
    if (auto* listen = watch())
      listen->on_subscribed(resources_key, uri_, reply.kind() == protocol::Kind::result);
  }
  Listen* watch() const override { return listen_.expired() ? nullptr : *listen_.lock(); }

 private:
  std::weak_ptr<Listen*> listen_;
  std::string uri_;
};

Listen::Listen(StatelessEra& era, const Message& request, OutletPtr outlet)
    : Watch{era.session_},
      era_{era},
      outlet_{std::move(outlet)},
      id_{request[Field::id].text()},
      tag_{fmt::format(R"("{}":{})", path_of(Field::subscription_id).key, id_)} {}

Listen::~Listen() { outlet_->on_hangup(nullptr); }

bool Listen::asks_too_much(const Message& request) {
  const auto filter = request[Field::params]["notifications"];
  return filter[resources_key].size() + filter[tasks_key].size() > most_subscriptions;
}

void Listen::start(std::list<Listen>::iterator place, const Message& request,
                   const protocol::Caller& caller) {
  auto& session = era_.session_;
  outlet_->on_hangup([&era = era_, place] { era.listens_.erase(place); });
  session.catalogue();

  const auto filter = request[Field::params]["notifications"].members();
  for (const auto& [key, method] : {std::pair{"toolsListChanged", Method::tools_changed},
                                    {"promptsListChanged", Method::prompts_changed},
                                    {"resourcesListChanged", Method::resources_changed}}) {
    if (!find(filter, key).value.is_true()) continue;
    wanted_.insert(method);
    protocol::add_item(changes_, fmt::format(R"("{}":true)", key));
  }
  // The session lets these through only for what has been subscribed to.
  wanted_.insert({Method::resource_updated, Method::task_changed});

  for (const auto uri : find(filter, resources_key).value.elements()) {
    ++awaited_;
    const protocol::OwnedMessage subscribe{
        protocol::request(protocol::any_id, Method::subscribe, fmt::format(R"({{"uri":{}}})", uri.text()))};
    session.call(subscribe, caller, std::make_unique<Subscribing>(*this, uri.string()));
  }
  for (const auto id : find(filter, tasks_key).value.elements()) {
    const auto* task = session.find_task(id.string());
    if (task == nullptr || !task->is_polled || is_full()) continue;
    ++awaited_;
    subscribe(upstream::Topic::task, task->id, task->instance.lock(), task->own_id,
              [self = std::weak_ptr{self_}, name = task->id](const upstream::Answer& /*answer*/) {
                if (const auto listen = self.lock()) (*listen)->on_subscribed(tasks_key, name, true);
              });
  }
  count_down();
}

void Listen::on_subscribed(std::string_view list, const std::string& name, bool granted) {
  if (granted) protocol::add_item(granted_[list], protocol::quote(name));
  count_down();
}

void Listen::count_down() {
  if (--awaited_ > 0) return;
  for (const auto& [list, names] : std::exchange(granted_, {}))
    protocol::add_item(changes_, fmt::format(R"("{}":[{}])", list, names));
  outlet_->send_text(protocol::notification(
      Method::listen_acknowledged,
      fmt::format(R"({{"notifications":{{{}}},"_meta":{{{}}}}})", std::exchange(changes_, {}), tag_)));
  for (const auto& notice : std::exchange(held_back_, {})) outlet_->send_text(notice);
}

void Listen::notify(const Message& notice, protocol::Splice& text) {
  if (!wanted_.contains(notice.method())) return;
  text.replace(notice[Field::subscription_id], id_);
  if (!notice.has(Field::subscription_id)) text.extend(notice, Field::meta, tag_);
  if (awaited_ == 0) {
    outlet_->send(text);
  } else if (held_back_.size() < most_held_back) {
    held_back_.insert(text.str());
  }
}

void Listen::say_farewell() {
  outlet_->on_hangup(nullptr);
  outlet_->finish_text(
      protocol::result(id_, fmt::format(R"({{"resultType":"complete","_meta":{{{}}}}})", tag_)));
}

}  // namespace front
