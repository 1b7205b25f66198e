// One client's tasks. A client knows each by an id of the gateway's, which no other client can use.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "gateway/setup.hpp"
#include "upstream/instance.hpp"

namespace gateway {

struct Task {
  std::string id;
  std::string own_id;
  std::weak_ptr<upstream::Instance> instance;
  upstream::OwnerId session = 0;
  // It is of the kind whose client repeats requests, and the other kind cannot read it.
  bool is_polled = false;
  upstream::CallId call = 0;   // that made it, whose id is also the token of its progress
  std::string progress_token;  // JSON
  std::string origin{};        // as Instance::origin()
};

// Past 10,000, the oldest is forgotten.
class Tasks {
 public:
  const Task& add(Task task);
  const Task* find(const std::string& id) const;
  const Task* find(const upstream::Instance& instance, const std::string& own_id) const;
  const Task* find_by_progress(const upstream::Instance& instance, upstream::CallId id) const;

 private:
  using OwnKey = std::pair<const upstream::Instance*, std::string>;

  std::map<std::string, Task> by_id_;
  std::map<OwnKey, std::string> by_own_id_;
  std::deque<std::pair<std::string, OwnKey>> oldest_first_;
};

class Session;

// Gives the task its id. In a cluster that is sealed, and holds all that another replica needs to know.
const Task& start_task(Session& session, Task task);
// The server that must be up before a task that another replica has started can be taken up, if any.
std::optional<Seat> seat_awaited_for_task(Session& session, const std::string& id);
// Null if the id is not that of one of this client's tasks, or the server here is not the one that has it.
const Task* adopt_task(Session& session, const std::string& id);

}  // namespace gateway
