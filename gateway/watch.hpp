// Where a session's messages go that belong to no call: its standing stream, or one of its listens.
#pragma once

#include <map>
#include <memory>

#include "upstream/instance.hpp"

namespace gateway {

class Session;

// It must not outlive its session, nor be destroyed from inside notify() or ask().
class Watch {
 public:
  static constexpr std::size_t most_subscriptions = 10'000;

  explicit Watch(Session& session);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  virtual ~Watch();

  // Each kind of watch passes on only what its client has asked for.
  virtual void notify(const protocol::Message& notice, protocol::Splice& text) = 0;
  virtual bool takes_questions() const { return false; }
  virtual void ask(const upstream::QuestionPtr& /*question*/) {}

  // `shown` is the client's name for the resource or task, and `own` the server's.
  void subscribe(upstream::Topic topic, const std::string& shown,
                 std::shared_ptr<upstream::Instance> instance, const std::string& own,
                 upstream::OnAnswer on_answer);
  void unsubscribe(upstream::Topic topic, const std::string& shown);
  bool is_full() const { return subscriptions_.size() >= most_subscriptions; }

  // The client's name for what the server calls `own`, if it has subscribed to that or to something above it.
  std::optional<std::string> subscribed_as(upstream::Topic topic, const upstream::Instance& instance,
                                           const std::string& own) const;
  // After a reload, moves each subscription to the session's present instance of its server.
  void reseat();

 private:
  struct Subscription {
    std::shared_ptr<upstream::Instance> instance;
    std::string own;
  };

  Session& session_;
  std::map<std::pair<upstream::Topic, std::string>, Subscription> subscriptions_;
};

}  // namespace gateway
