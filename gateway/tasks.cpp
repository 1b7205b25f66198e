#include "gateway/tasks.hpp"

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

}  // namespace

const Task& Tasks::add(Task task) {
  if (oldest_first_.size() == most_tasks) {
    const auto& [id, own_key] = oldest_first_.front();
    if (const auto own = by_own_id_.find(own_key); own != by_own_id_.end() && own->second->id == id)
      by_own_id_.erase(own);
    by_id_.erase(id);
    oldest_first_.pop_front();
  }
  task.id = rpc::unguessable_id();
  const auto& [id, own_key] =
      oldest_first_.emplace_back(task.id, OwnKey{task.instance.lock().get(), task.own_id});
  return *(by_own_id_[own_key] = &by_id_.emplace(id, std::move(task)).first->second);
}

const Task* Tasks::find(const std::string& id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() && is_current(found->second) ? &found->second : nullptr;
}

const Task* Tasks::find(const upstream::Instance& instance, const std::string& own_id) const {
  const auto found = by_own_id_.find({&instance, own_id});
  return found != by_own_id_.end() && runs_on(*found->second, instance) && is_current(*found->second)
             ? found->second
             : nullptr;
}

const Task* Tasks::find_by_progress(const upstream::Instance& instance, upstream::CallId id) const {
  for (const auto& [key, task] : by_id_) {
    if (task.call == id && runs_on(task, instance)) return &task;
  }
  return nullptr;
}

}  // namespace gateway
