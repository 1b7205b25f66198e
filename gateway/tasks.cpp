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
  return instance && instance->origin() == task.origin && instance->holds_task(task.own_id, task.call);
}

std::string purpose_for(const Session& session) { return "task of " + session.client().name; }

const Task& enter(Session& session, Task task) {
  const auto& entered = session.client().tasks.add(std::move(task));
  entered.instance.lock()->note_task(entered.own_id, entered.call);
  return entered;
}

std::string sealed(const Session& session, const Task& task) {
  const auto facts = fmt::format(R"(["{}",{},{},{},"{}"])", task.instance.lock()->server().name,
                                 protocol::quote(task.own_id), task.is_polled, task.call, task.origin);
  return session.gateway().sealer().seal(facts, purpose_for(session));
}

std::optional<Task> unsealed(Session& session, const std::string& id) {
  if (session.gateway().cluster() == nullptr) return std::nullopt;
  const auto text = session.gateway().sealer().open(id, purpose_for(session));
  const auto facts = text ? protocol::Json{*text}.elements() : std::vector<protocol::Json>{};
  const auto seat = facts.empty() ? std::nullopt : session.seat_of(facts[0].string());
  if (!seat) return std::nullopt;
  return Task{.id = id,
              .own_id = facts.at(1).string(),
              .instance = session.instance(*seat),
              .session = session.id(),
              .is_polled = facts.at(2).is_true(),
              .call = static_cast<upstream::CallId>(*facts.at(3).integer()),
              .progress_token = {},
              .origin = facts.at(4).string()};
}

}  // namespace

const Task& start_task(Session& session, Task task) {
  task.origin = task.instance.lock()->origin();
  task.id = session.gateway().cluster() != nullptr ? sealed(session, task) : rpc::unguessable_id();
  return enter(session, std::move(task));
}

std::optional<Seat> seat_awaited_for_task(Session& session, const std::string& id) {
  const auto task = unsealed(session, id);
  if (!task || task->origin.empty()) return std::nullopt;
  return session.seat_of(task->instance.lock()->server().name);
}

const Task* adopt_task(Session& session, const std::string& id) {
  auto task = unsealed(session, id);
  if (!task) return nullptr;
  const auto instance = task->instance.lock();
  // A server without sessions may have given the same id to another task, if it has been restarted.
  const bool is_anothers = task->origin.empty() && instance->knows_task(task->own_id) &&
                           !instance->holds_task(task->own_id, task->call);
  return instance->origin() != task->origin || is_anothers ? nullptr : &enter(session, std::move(*task));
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
