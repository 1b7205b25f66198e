// What is stored of a session, so that the next run or another replica can take it up: the requests that
// shaped it, which are then received again. Replicas that hold the session hear of each as news.
#pragma once

#include <list>

#include "front/outlet.hpp"
#include "gateway/gateway.hpp"
#include "store/records.hpp"

namespace front {

class SessionRecord {
 public:
  // It must not destroy the record, except from on_ended_elsewhere().
  class Holder {
   public:
    virtual void replay(const protocol::Message& message, const OutletPtr& outlet) = 0;
    virtual void on_ended_elsewhere() = 0;

   protected:
    ~Holder() = default;
  };

  SessionRecord(gateway::Session& session, store::Records& records, std::string name, Holder& holder);
  // Gives the replies that are still held back.
  ~SessionRecord();

  // Whether these texts, as read, are a whole record.
  static bool is_whole(const std::vector<std::string>& texts);
  void take_up(const std::vector<std::string>& texts);

  // For a request that shapes the session, an outlet that holds its result back until it is stored.
  // Otherwise the same outlet.
  OutletPtr noting(const protocol::Message& request, OutletPtr outlet);
  // A cancellation or an answer that is for nothing here may be for something in another replica. Returns
  // false if it cannot be passed on.
  bool pass_on(const protocol::Message& message);
  // Stores the session's known lists, if they have changed.
  void note_lists();

  // `then` learns how long the record had left, if it could be reached.
  void keep_until(rpc::TimePoint end, store::Records::OnWritten then = nullptr);
  void remove(const rpc::Task& then);

 private:
  class NotingOutlet;
  class ReplayOutlet;

  void take(const protocol::Message& message);
  store::Records::Texts note(const protocol::Message& message);
  void forget(store::Records::Texts::iterator text);
  void replay_later(const std::string& name);
  void store_all();
  void store(const protocol::Message& message, rpc::Task then);
  void write(const store::Records::Texts& changes, store::Records::OnWritten then);

  gateway::Session& session_;
  store::Records& records_;
  std::string name_;
  Holder& holder_;
  store::Cluster* cluster_;
  std::string topic_;
  store::Records::Texts texts_;  // an empty one has yet to be removed from the store
  std::optional<gateway::Session::Lists> lists_;
  rpc::TimePoint end_;
  // Requests that failed when they were received again, as a subscription does while its server is down.
  struct Retries {
    Retries(rpc::Loop& loop, rpc::Task task) : timer{loop, std::move(task)} {}
    std::set<std::string> names;
    rpc::Duration delay = std::chrono::milliseconds{250};
    rpc::Timer timer;
  };
  std::unique_ptr<Retries> retries_;
  std::list<rpc::Task> held_back_;
  std::shared_ptr<void> listening_;
  rpc::Guard guard_;
};

}  // namespace front
