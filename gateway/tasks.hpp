// One client's tasks. A client knows each by an id of the gateway's, which no other client can use.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>

#include "upstream/instance.hpp"

namespace gateway {

struct Task {
  std::string id;
  std::string own_id;
  std::weak_ptr<upstream::Instance> instance;
  upstream::OwnerId session = 0;
  bool is_polled =
      false;  // it is of the kind whose client repeats requests, and the other kind cannot read it
  upstream::CallId call = 0;   // that made it, whose id is also the token of its progress
  std::string progress_token;  // JSON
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
  std::map<OwnKey, const Task*> by_own_id_;
  std::deque<std::pair<std::string, OwnKey>> oldest_first_;
};

}  // namespace gateway
