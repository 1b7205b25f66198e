// One child or upstream session of a server. It outlasts restarts and idle stops, and ties together the
// parts that do the work: Supervisor, Link, Opening, Dialect, Lister and Calls.
#pragma once

#include <unordered_map>

#include "upstream/dialect.hpp"
#include "upstream/lister.hpp"
#include "upstream/opening.hpp"
#include "upstream/residence.hpp"
#include "upstream/server.hpp"
#include "upstream/supervisor.hpp"

namespace upstream {

class Instance final : private Link::Listener, private Opening::Listener, private DialectHost {
 public:
  // A session that uses the instance. It must not stop watching from inside a call.
  class Watcher {
   public:
    // The listing has changed, or there is no more point in waiting for it.
    virtual void on_listing(Instance& instance) = 0;
    // One that belongs to no call. A log message comes only to those who may see it.
    virtual void on_notice(Instance& instance, const protocol::Message& notice) = 0;
    virtual void on_question(Instance& instance, const QuestionPtr& question) = 0;
    virtual bool owns_task(const Instance& instance, const std::string& task) const = 0;

   protected:
    ~Watcher() = default;
  };

  struct Scope {
    config::Isolation serves;
    // The name of the client or session that it serves. Nothing if no other replica can serve the same.
    std::optional<std::string> whom{};
    // How long it stays after its last watcher has gone. Nothing: for ever.
    std::optional<rpc::Duration> linger{};
  };

  // It is destroyed from the loop, so the last reference may be dropped from inside one of its calls.
  static std::shared_ptr<Instance> make(std::shared_ptr<Server> server, Scope scope);
  ~Instance();

  void watch(OwnerId owner, Watcher& watcher);
  void unwatch(OwnerId owner);
  // For an instance of one session: what that session's client can do. Later offers change nothing.
  void offer(const std::shared_ptr<const protocol::Peer>& peer);

  void start();
  void stop();
  // What it failed for may have been put right.
  void retry_now();
  // New calls wait for the new child.
  void restart_when_idle();

  // These may end the request before they return.
  void send(Request& request);
  void ask(protocol::Method method, const std::string& params, OnAnswer on_answer);
  void withdraw(Request& request, std::string_view reason);

  // A client's call has ended, and idle time counts from here.
  void note_use(rpc::TimePoint now);

  void want_logs(protocol::LogLevel level);
  // Subscriptions are counted. The answer is empty, or has a result, if all went well.
  void subscribe(Topic topic, const std::string& name, OnAnswer on_answer);
  void unsubscribe(Topic topic, const std::string& name);
  void announce_roots();

  // A restarted server may give an old task's id to another client's new one. The call that last got
  // an id holds it.
  void note_task(const std::string& id, CallId call);
  // In a cluster, tells apart the children and sessions that may each have a task of one id. Empty where the
  // server's ids hold everywhere.
  const std::string& origin() const { return calls_.origin; }
  bool knows_task(const std::string& id) const { return tasks_.contains(id); }
  bool holds_task(const std::string& id, CallId call) const;

  // Null until there is one. A server that crashes keeps its listing while it returns.
  const ListingPtr& listing() const { return listing_; }
  // The same, or the server's stock listing if another instance has brought one since.
  const ListingPtr& known_listing();
  // Until when it is worth waiting for a listing, or for one from the running server itself. This
  // starts the instance if nothing else can bring one.
  enum class Need : std::uint8_t { any_listing, fresh_listing };
  rpc::TimePoint await_listing(Need need);

  // A client has been given a list without this server's resources, and is told when they come.
  void note_resources_missed() { resources_missed_ = true; }

  Server& server() const { return *server_; }
  Supervisor::State state() const { return supervisor_.state(); }
  // Why it would refuse a call now.
  std::optional<Failure> refusal() const;
  // A guess at why it has not come up yet, or empty.
  std::string explain_silence() const { return opening_ ? link_->explain_silence() : ""; }
  // Whether its listing is that of the server that a call would reach now.
  bool is_listing_current() const { return is_listed_since_open_ && !is_changing_ && !is_restarting_; }
  bool has_listed() const { return has_listed_; }
  bool has_run() const { return listing_due_ != rpc::TimePoint{}; }
  // Why it is down, or null.
  const Failure* failure() const { return failure_ ? &*failure_ : nullptr; }
  // Why its tools are not known, if they are not.
  std::optional<Failure> why_unlisted() const;
  bool is_unused() const { return scope_.linger && watchers_.empty() && calls_.of_clients() == 0; }

 private:
  Instance(std::shared_ptr<Server> server, Scope scope);

  void act(Supervisor::Action action);
  void launch();
  void open();
  void end_conversation();
  void close();
  void lose(const Failure& failure);
  void set_failure(std::optional<Failure> failure);
  void on_tick();
  void check_health();
  void on_idle();
  void on_listed(ListingPtr listing);
  void ask_to_subscribe(const Subject& subject);
  void fail_subscribers(const Failure& failure);
  void end_listing_wait();
  void tell_of_listing();
  void on_notice(const protocol::Message& notice, CallId carrier);
  void on_log(const protocol::Message& notice, CallId carrier);
  void tell_watchers(const protocol::Message& notice);
  std::optional<Calls::Whose> whose_message(CallId carrier) const;
  std::optional<Calls::Whose> whose_question(protocol::Json params, CallId carrier) const;

  void on_message(const protocol::Message& message, CallId carrier) override;
  void on_unreadable(const protocol::Remnant& remnant, CallId carrier) override;
  void on_failed(CallId id, const Failure& failure) override;
  void on_session_lost() override;
  void on_notices_missed() override { list_again(nullptr); }
  void on_lost(const Failure& failure) override;
  std::span<const rpc::MirroredArgument> mirrored_arguments(std::string_view tool) const override;

  const std::string& shared_name() const override { return shared_name_; }
  void on_opened(protocol::Revision revision, Features features) override;
  void on_open_failed(const Failure& failure) override { lose(failure); }
  void on_relaunch_needed() override { act(supervisor_.relaunch(rpc::Clock::now())); }

  QuestionPtr pose(protocol::Method method, protocol::Json params, CallId carrier,
                   Question::OnSettled on_settled) override;
  void list_again(rpc::Task then) override;

  std::shared_ptr<Server> server_;
  Scope scope_;
  std::string shared_name_;
  Supervisor supervisor_;
  Supervisor::State counted_state_ = Supervisor::State::stopped;
  std::unordered_map<OwnerId, Watcher*> watchers_;
  Wishes wishes_;
  std::map<Subject, std::vector<OnAnswer>> subscribers_;  // who wait for the server's word
  Features features_;
  ListingPtr listing_;
  std::optional<Failure> failure_;
  std::optional<Failure> login_failure_;  // of its latest request, until a new token comes
  std::unordered_map<std::string, CallId> tasks_;

  Calls calls_;
  std::unique_ptr<Link> link_;
  std::unique_ptr<Opening> opening_;
  std::unique_ptr<Dialect> dialect_;
  std::unique_ptr<Lister> lister_;
  std::unique_ptr<Residence> residence_;

  CallId health_check_ = 0;
  bool heard_ = false;
  bool has_served_ = false;  // a client's call, since the link was made
  bool has_listed_ = false;
  bool is_listed_since_open_ = false;
  bool is_restarting_ = false;
  bool is_changing_ = false;  // the server has said that its lists have changed
  bool resources_missed_ = false;
  int quick_rejoins_ = 0;
  rpc::TimePoint launched_at_;
  rpc::TimePoint opened_at_;
  rpc::TimePoint used_at_;
  rpc::TimePoint listing_due_;
  rpc::TimePoint changing_until_;
  std::deque<protocol::OwnedMessage> early_requests_;
  std::deque<protocol::OwnedMessage> early_statuses_;

  rpc::Timer supervision_;
  rpc::Timer idleness_;
  rpc::Timer listing_wait_;
  rpc::Timer resources_changed_;
  rpc::Guard awaiting_turn_;
  rpc::Guard guard_;
};

}  // namespace upstream
