// One subscriptions/listen of a stateless client.
#pragma once

#include <set>

#include "front/stateless_era.hpp"

namespace front {

class Listen final : public gateway::Watch {
 public:
  Listen(StatelessEra& era, const protocol::Message& request, OutletPtr outlet);
  ~Listen() override;

  static bool asks_too_much(const protocol::Message& request);
  // Subscribes to what the request names, and then acknowledges what could be had.
  void start(std::list<Listen>::iterator place, const protocol::Message& request,
             const protocol::Caller& caller);
  void say_farewell();
  bool answers(protocol::Json id) const { return same_scalar(protocol::Json{id_}, id); }

 private:
  class Subscribing;

  void notify(const protocol::Message& notice, protocol::Splice& text) override;
  void on_subscribed(std::string_view list, const std::string& name, bool granted);
  void count_down();

  StatelessEra& era_;
  OutletPtr outlet_;
  std::string id_;
  std::string tag_;  // the member of _meta that names this listen
  std::set<protocol::Method> wanted_;

  // Until the acknowledgement, which must come first.
  std::size_t awaited_ = 1;
  std::string changes_;
  std::map<std::string_view, std::string> granted_;
  std::set<std::string> held_back_;

  std::shared_ptr<Listen*> self_ = std::make_shared<Listen*>(this);
};

}  // namespace front
