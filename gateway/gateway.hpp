// The core: servers, clients and sessions. It knows no transport and no revision of MCP.
#pragma once

#include <map>
#include <set>

#include "gateway/session.hpp"
#include "metrics/audit.hpp"

namespace gateway {

class Gateway {
 public:
  // `profile` narrows what callers without a token get. Throws config::Error if the config has no such
  // profile, or if a gateway above this one runs the same config.
  Gateway(rpc::Loop& loop, config::Config config, const std::optional<std::string>& profile);
  // All sessions must have gone before it.
  ~Gateway();

  // Servers whose connection settings are unchanged keep their instances and calls. Nothing has changed
  // if it throws config::Error.
  void reload(config::Config config);
  // Starts the servers that are not lazy and do not wait for a client or a session of their own, now
  // and after each reload.
  void start_eagerly();

  // These run their task from the loop.
  void when_no_calls(rpc::Task task);
  // Ends every call and every child.
  void stop(rpc::Task on_stopped);
  // That task also waits for as long as this is kept.
  std::shared_ptr<void> postpone_end() { return context_.postpone_end(); }
  bool has_calls() const { return calls_ > 0; }

  rpc::Loop& loop() const { return context_.loop; }
  metrics::Metrics& metrics() { return metrics_; }
  metrics::Tracer* tracer() { return tracer_.get(); }
  metrics::Audit* audit() { return audit_.get(); }
  const config::Config& config() const { return *config_; }
  // It stays at one address through reloads.
  const protocol::Budget& budget() const { return context_.limits.bytes; }
  // It is forgotten some time after nothing refers to it, its servers have stopped and its limits are
  // unspent.
  ClientPtr client(const std::string& name);
  // Null unless this is one of several replicas.
  store::Cluster* cluster() { return context_.cluster ? &*context_.cluster : nullptr; }
  // What it seals, every replica can open.
  const store::Sealer& sealer() const { return sealer_; }
  // Tells this run from others, in call ids and in the audit log.
  const std::string& run() const { return run_; }
  // For a message that is refused before it becomes a call.
  void note_refusal(const Client& client, const protocol::Remnant& remnant);
  // Strangers must not be able to fill the audit log, so it gets at most ten of these a second.
  void note_wrong_token(std::string_view rule);
  // For the front that lets users log in to servers: it makes their links, and says when one has.
  void set_connect_link(std::function<std::string(const auth::Account&)> link) {
    context_.connect_link = std::move(link);
  }
  void take_up_logins() { context_.take_up_logins(); }
  // What the servers last listed, as a caller without a token would see it.
  CataloguePtr overview();

  // For sessions and calls.
  upstream::OwnerId add(Session& session);
  void remove(Session& session);
  void count_call(int change);
  std::uint64_t next_call_number() { return ++last_call_; }
  SetupPtr setup_for(const Client& client, std::vector<std::string> profiles = {});
  static bool is_own(const Session& session, const upstream::Server& server);
  // Whether the session is to have its instance from the start: it is all that the gateway serves, or others
  // may start that instance.
  bool has_instance_for(const Session& session, Seat seat) const;
  std::shared_ptr<upstream::Instance> instance_for(const Session& session, Seat seat);
  // When many servers list one after another, building a catalogue for each would take time by the square.
  // So news of a listing waits until this, in step with what the latest catalogue took to build.
  rpc::TimePoint next_catalogue_at() const { return next_catalogue_at_; }
  CataloguePtr catalogue_for(const SetupPtr& setup, std::vector<upstream::ListingPtr> listings);

 private:
  // A server's name, and that of the client whose own credentials or login it holds, if any.
  using ServerKey = std::pair<std::string, std::string>;
  using CatalogueKey = std::pair<const Setup*, std::vector<const upstream::Listing*>>;

  static constexpr std::size_t usual_clients = 1000;

  void forget_unused_clients();
  const config::Connection* connection_for(const ServerKey& key) const;
  std::shared_ptr<upstream::Instance> lasting_instance(Client& client,
                                                       const std::shared_ptr<upstream::Server>& server);

  std::string run_;
  std::optional<std::string> profile_;
  metrics::Metrics metrics_;
  std::unique_ptr<metrics::Audit> audit_;
  std::unique_ptr<metrics::Tracer> tracer_;
  std::map<std::string, ClientPtr> clients_;  // before the context, whose end frees what their accounts hold
  std::size_t clients_before_pruning_ = usual_clients;
  upstream::Context context_;
  store::Sealer sealer_;
  std::shared_ptr<const config::Config> config_;
  std::map<ServerKey, std::shared_ptr<upstream::Server>> servers_;
  // By profiles, whether it is for callers without a token, and the client if it has servers of its own.
  std::map<std::tuple<std::vector<const config::Profile*>, bool, std::string>, SetupPtr> setups_;
  Instances shared_;
  std::map<CatalogueKey, std::weak_ptr<const Catalogue>> catalogues_;
  rpc::TimePoint next_catalogue_at_;
  CataloguePtr overview_;
  std::set<std::string> reported_;
  upstream::OwnerId last_session_ = 0;
  std::uint64_t last_call_ = 0;
  Allowance strangers_;
  std::int64_t calls_ = 0;
  rpc::Task on_no_calls_;
  bool is_eager_ = false;
  rpc::Guard guard_;
};

}  // namespace gateway
