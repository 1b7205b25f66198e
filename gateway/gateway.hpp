// The core: servers, clients and sessions. It knows no transport and no revision of MCP.
#pragma once

#include <map>
#include <set>

#include "gateway/session.hpp"

namespace gateway {

class Gateway {
 public:
  Gateway(rpc::Loop& loop, config::Config config);
  // All sessions must have gone before it.
  ~Gateway();

  // Servers whose connection settings are unchanged keep their instances and calls.
  void reload(config::Config config);
  // Starts the servers that are not lazy and do not wait for a client or a session of their own, now
  // and after each reload.
  void start_eagerly();

  // These run their task from the loop.
  void when_no_calls(rpc::Task task);
  // Ends every call and every child.
  void stop(rpc::Task on_stopped);

  rpc::Loop& loop() const { return context_.loop; }
  metrics::Metrics& metrics() { return metrics_; }
  const SetupPtr& setup() const { return setup_; }
  const config::Config& config() const { return setup_->config; }
  // It stays at one address through reloads.
  const protocol::Budget& budget() const { return context_.limits.bytes; }
  // A client lives as long as the gateway.
  Client& client(const std::string& name);
  // It ties an error that a client got to its line in the log.
  std::string next_call_id();

  // For sessions.
  upstream::OwnerId add(Session& session);
  void remove(Session& session) { sessions_.erase(&session); }
  void count_call(int change);
  std::shared_ptr<upstream::Instance> instance_for(const Session& session, Seat seat);
  CataloguePtr catalogue_for(std::vector<upstream::ListingPtr> listings);

 private:
  std::shared_ptr<upstream::Instance> lasting_instance(Client& client, Seat seat);
  void report_unmatched(const Catalogue& catalogue);

  metrics::Metrics metrics_;
  std::map<std::string, Client> clients_;  // before the context, whose end frees what their accounts hold
  upstream::Context context_;
  SetupPtr setup_;
  Instances shared_;
  std::set<Session*> sessions_;
  std::map<std::vector<const upstream::Listing*>, std::weak_ptr<const Catalogue>> catalogues_;
  std::set<std::string> reported_;
  upstream::OwnerId last_session_ = 0;
  std::uint64_t last_call_id_ = 0;
  std::int64_t calls_ = 0;
  rpc::Task on_no_calls_;
  bool is_eager_ = false;
};

}  // namespace gateway
