#include "gateway/tasks.hpp"

#include <fmt/format.h>

#include "gateway/gateway.hpp"
#include "rpc/crypto.hpp"

namespace gateway {
namespace {

constexpr std::size_t most_tasks = 10'000;

// Another instance may come to lie at the address of one that has gone.
bool runs_on(const Task& task, const upstream::Instance& instance) {
  return task.instance.lock().get() == &instance;
}

bool is_current(const Task& task) {
  const auto instance = task.instance.lock();
  return instance && instance->holds_task(task.own_id, task.call);
}

std::string purpose_for(const Session& session) { return "task of " + session.client().name; }

const Task& enter(Session& session, Task task) {
  const auto& entered = session.client().tasks.add(std::move(task));
  entered.instance.lock()->note_task(entered.own_id, entered.call);
  return entered;
}

}  // namespace

const Task& start_task(Session& session, Task task) {
  auto& gateway = session.gateway();
  const auto facts = fmt::format(R"(["{}",{},{},{}])", task.instance.lock()->server().name,
                                 protocol::quote(task.own_id), task.is_polled, task.call);
  task.id = gateway.cluster() != nullptr ? gateway.sealer().seal(facts, purpose_for(session))
                                         : rpc::unguessable_id();
  return enter(session, std::move(task));
}

const Task* adopt_task(Session& session, const std::string& id) {
  const auto text = session.gateway().sealer().open(id, purpose_for(session));
  if (!text) return nullptr;
  const auto facts = protocol::Json{*text}.elements();
  const auto seat = session.seat_of(facts.at(0).string());
  if (!seat) return nullptr;
  const auto& instance = session.instance(*seat);
  Task task{id,
            facts.at(1).string(),
            instance,
            session.id(),
            facts.at(2).is_true(),
            static_cast<upstream::CallId>(*facts.at(3).integer()),
            {}};
  // The server here may have given the same id to another task.
  if (instance->knows_task(task.own_id) && !instance->holds_task(task.own_id, task.call)) return nullptr;
  return &enter(session, std::move(task));
}

const Task& Tasks::add(Task task) {
  if (oldest_first_.size() == most_tasks) {
    const auto& [id, own_key] = oldest_first_.front();
    if (const auto own = by_own_id_.find(own_key); own != by_own_id_.end() && own->second == id)
      by_own_id_.erase(own);
    by_id_.erase(id);
    oldest_first_.pop_front();
  }
  const auto& [id, own_key] =
      oldest_first_.emplace_back(task.id, OwnKey{task.instance.lock().get(), task.own_id});
  by_own_id_[own_key] = id;
  return by_id_.insert_or_assign(id, std::move(task)).first->second;
}

const Task* Tasks::find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() && is_current(found->second) ? &found->second : nullptr;
}

const Task* Tasks::find(const upstream::Instance& instance, const std::string& own_id) const {
  const auto found = by_own_id_.find({&instance, own_id});
  const auto* task = found != by_own_id_.end() ? find(found->second) : nullptr;
  return task != nullptr && runs_on(*task, instance) ? task : nullptr;
}

const Task* Tasks::find_by_progress(const upstream::Instance& instance, upstream::CallId id) const {
  for (const auto& [key, task] : by_id_) {
    if (task.call == id && runs_on(task, instance)) return &task;
  }
  return nullptr;
}

}  // namespace gateway
