// One conversation of a client: its instances, its catalogue, its calls and its watches.
#pragma once

#include <boost/container/flat_map.hpp>
#include <boost/intrusive/list.hpp>

#include "gateway/call.hpp"
#include "gateway/client.hpp"
#include "gateway/uris.hpp"
#include "gateway/watch.hpp"

namespace gateway {

class Gateway;

class Session final : private upstream::Instance::Watcher {
 public:
  enum class Kind : std::uint8_t {
    sole,      // the only one that this gateway will have, as on stdio: every instance is its own
    named,     // one of many, which its client opens and ends
    implicit,  // all that a client sends without a session
  };

  // `profiles` are those that an issuer's token has brought. Other clients have theirs in the config.
  // One of the kind `named` has a `name`, by which replicas know it.
  Session(Gateway& gateway, ClientPtr client, Kind kind, std::vector<std::string> profiles = {},
          std::optional<std::string> name = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  // What the front does with it. Instances that are the session's own wait for the introduction.
  void introduce(const std::shared_ptr<const protocol::Peer>& peer);
  void call(const protocol::Message& request, protocol::Caller caller, std::unique_ptr<Reply> reply);
  // Returns false if the id is no call's.
  bool cancel(protocol::Json id, std::string_view reason);
  void cancel_all(std::string_view reason);
  // Answers those requests for the URI that are under way, so that none takes effect after an unsubscribe.
  void settle_subscribing(const std::string& uri);
  void want_logs(protocol::LogLevel level);
  void announce_roots();
  // An index of the servers, and then what each is known to say of itself. It waits for none.
  std::string instructions();
  bool has_calls() const { return !calls_.empty(); }

  Gateway& gateway() const { return gateway_; }
  Client& client() const { return *client_; }
  const std::vector<std::string>& profiles() const { return profiles_; }
  const std::optional<std::string>& name() const { return name_; }
  Kind kind() const { return kind_; }
  upstream::OwnerId id() const { return id_; }
  const Setup& setup() const { return *setup_; }
  std::size_t seats() const { return setup_->servers.size(); }
  std::optional<Seat> seat_of(std::string_view server) const { return setup_->seat_of(server); }
  // A client's or a session's own instance is made when it is first needed, so that memory does not grow as
  // clients times servers. Until then find_instance() is null, and the listing is the server's stock one.
  std::shared_ptr<upstream::Instance> instance(Seat seat);
  upstream::Instance* find_instance(Seat seat) const;
  upstream::ListingPtr listing(Seat seat);
  void attach(Seat seat, std::shared_ptr<upstream::Instance> instance);
  // The client has had a list of resources, which those of a server that starts later would change.
  void note_resources_listed() { has_listed_resources_ = true; }
  // From here on, watches hear of changes to it.
  const CataloguePtr& catalogue();
  // The fingerprints of the latest lists that the client can know of, if it has asked for any.
  struct Lists {
    std::size_t tools;
    std::size_t prompts;
    bool operator==(const Lists&) const = default;
  };
  const std::optional<Lists>& known_lists() const { return announced_; }
  // The client has had these from another run or replica. Watches hear of it if this one's differ.
  void compare_lists(const Lists& lists);
  UriOwners& uris();
  // Null unless it is a task of this client, at a server that the session can reach.
  const Task* find_task(const std::string& id);

  // Has the router run again for the call when a listing changes, or at the latest by `until`.
  void wait(Call& call, rpc::TimePoint until);
  void destroy(Call& call);
  // Takes up the client's present setup. Calls in flight that are still allowed finish where they are.
  void reseat();

  // Whether the client may be given this link as it is, and not as an alias.
  bool claim_link(const upstream::Instance& instance, protocol::Json uri);
  // Puts the client's id for a task in place of the server's. Returns false if the task is another's.
  bool show_task(const upstream::Instance& instance, protocol::Json own_id, protocol::Splice& text) const;
  upstream::QuestionPtr show_question(const upstream::Instance& instance,
                                      const upstream::QuestionPtr& question) const;

  void add(Watch& watch) { watches_.push_back(&watch); }
  void remove(Watch& watch) { std::erase(watches_, &watch); }

 private:
  void on_listing(upstream::Instance& instance) override;
  void on_notice(upstream::Instance& instance, const protocol::Message& notice) override;
  void on_question(upstream::Instance& instance, const upstream::QuestionPtr& question) override;
  bool owns_task(const upstream::Instance& instance, const std::string& task) const override;

  const Catalogue& present_catalogue();
  Lists present_lists();
  std::size_t& count_for(const Call& call) const;
  void review();
  void announce(protocol::Method change);
  // Edits a notice for one watch. Returns false if that watch is not to have it.
  bool show_notice(const upstream::Instance& instance, const protocol::Message& notice, const Watch& watch,
                   protocol::Splice& text) const;

  Gateway& gateway_;
  ClientPtr client_;
  Kind kind_;
  std::vector<std::string> profiles_;
  std::optional<std::string> name_;
  upstream::OwnerId id_;
  SetupPtr setup_;
  boost::container::flat_map<Seat, std::shared_ptr<upstream::Instance>> instances_;
  std::shared_ptr<const protocol::Peer> peer_;
  std::optional<protocol::LogLevel> log_level_;
  CataloguePtr catalogue_;
  std::optional<Lists> announced_;
  bool is_stale_ = true;
  bool has_listed_resources_ = false;
  boost::intrusive::list<Call> calls_;  // owned
  std::vector<Watch*> watches_;
  std::unique_ptr<UriOwners> uris_;
  rpc::Timer review_;
};

}  // namespace gateway
