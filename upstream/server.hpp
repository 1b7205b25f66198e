// One configured server, and what its instances share.
#pragma once

#include <deque>
#include <map>
#include <memory>

#include "rpc/file_watch.hpp"
#include "rpc/http_client.hpp"
#include "rpc/work_queue.hpp"
#include "upstream/context.hpp"
#include "upstream/listing.hpp"

namespace upstream {

class HostedProgram;

// The end of what the latest child wrote to its stderr.
struct LastWords {
  void add(const std::string& line) {
    constexpr std::size_t most = 25;  // a stack trace, and the message above it
    lines.push_back(line);
    if (lines.size() > most) lines.pop_front();
  }
  void clear() { lines.clear(); }

  std::deque<std::string> lines;
};

class Server : public std::enable_shared_from_this<Server> {
 public:
  // What one instance has learned, so that the next need not.
  struct Habits {
    bool needs_handshake = false;
    bool needs_sse = false;
  };

  // `user` is whose login it uses, where each user has their own.
  Server(Context& context, std::string name, config::Connection settings, std::string user = {});
  ~Server();

  // Throws std::runtime_error, whose text says what prevents it.
  std::unique_ptr<Link> connect(Link::Listener& listener);
  // The same on all replicas that reach the server in the same way.
  std::string shared_name() const { return name + (settings.program ? "" : cache_key(nullptr)); }
  rpc::HttpClient& http() { return *http_; }
  // Null unless it may use OAuth.
  Credentials* credentials() const { return credentials_.get(); }
  // Null unless the server has both a command and a URL.
  std::shared_ptr<HostedProgram> hosted_program();
  void end_hosted_program(const Failure& failure);

  // What an instance is offered when it may serve several sessions.
  const std::shared_ptr<const protocol::Peer>& general_offer() const { return general_offer_; }

  // The stock listing is what a new instance lists before any call, when made this offer. It stands in
  // for an instance that has not listed yet, in this run or the next. Null if there is none.
  ListingPtr stock_listing(const protocol::Peer& offer);
  // Returns the listing to use: the stock one if they are equal, so that sessions share a catalogue.
  ListingPtr note_listing(const protocol::Peer& offer, ListingPtr listing, bool is_stock);
  // For when an instance is late: the last stock listing under any offer and in any folder.
  ListingPtr likely_listing();

  Context& context;
  const std::string name;
  const config::Connection settings;
  metrics::ServerMetrics& metrics;
  Habits habits;
  std::set<Instance*> instances;
  ListingPtr latest_listing;  // of any instance, for the operator's eyes
  std::string noise;          // the first thing on its stdout that was not MCP
  rpc::WorkQueue disk{context.loop};
  const std::shared_ptr<LastWords> last_words = std::make_shared<LastWords>();

 private:
  void watch_files();
  std::string cache_key(const protocol::Peer* offer) const;
  ListingPtr& stock(const std::string& key);

  std::optional<rpc::HttpClient> http_;
  std::string user_;
  std::unique_ptr<Credentials> credentials_;
  std::optional<rpc::FileWatch> files_;
  std::weak_ptr<HostedProgram> hosted_program_;
  std::shared_ptr<const protocol::Peer> general_offer_;
  std::map<std::string, ListingPtr> stock_;
  ListingPtr* general_stock_ = nullptr;  // in `stock_`. Every new session asks for it
};

}  // namespace upstream
