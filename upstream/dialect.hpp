// How one era says things to a server. There is a dialect for each, and nothing above knows which.
#pragma once

#include <map>

#include "upstream/calls.hpp"
#include "upstream/listing.hpp"

namespace upstream {

enum class Topic : std::uint8_t { resource, task };
using Subject = std::pair<Topic, std::string>;

// What an instance's sessions have asked for, which a server is told again after a restart.
struct Wishes {
  std::shared_ptr<const protocol::Peer> offer;
  std::optional<protocol::LogLevel> log_level;  // the most verbose
  std::map<Subject, int> subscriptions;         // with the number of subscribers
};

// What a dialect needs of its instance.
class DialectHost {
 public:
  // Finds whose question it is, and hands it over. `carrier` is the request that it came with, if known.
  virtual QuestionPtr pose(protocol::Method method, protocol::Json params, CallId carrier,
                           Question::OnSettled on_settled) = 0;
  virtual void list_again(rpc::Task then) = 0;

 protected:
  ~DialectHost() = default;
};

// What these refer to outlives the dialect.
struct DialectParts {
  Server& server;
  DialectHost& host;
  Link& link;
  Calls& calls;
  const Wishes& wishes;
  const Features& features;
  protocol::Revision revision;
};

class Dialect {
 public:
  virtual ~Dialect() = default;

  // Follows a subscribe() for each subscription that is wished. `then` runs when no change can go unheard.
  virtual void start(rpc::Task then) = 0;
  virtual void encode(const Request& request, protocol::Splice& text) = 0;
  // Whether the reply asks for more, so that the request goes on.
  virtual bool continues(Request& /*request*/, const protocol::Message& /*reply*/) { return false; }
  // Takes the requests and notifications that are the era's own. Returns false for the rest.
  virtual bool takes(const protocol::Message& message, CallId carrier) = 0;
  virtual protocol::Method health_check() const = 0;

  // These follow a change to the wishes.
  virtual void set_log_level() {}
  virtual void subscribe(Topic topic, const std::string& name, OnAnswer on_answer) = 0;
  virtual void unsubscribe(Topic topic, const std::string& name) = 0;
  virtual void announce_roots() {}
};

std::unique_ptr<Dialect> make_handshake_dialect(const DialectParts& parts);
std::unique_ptr<Dialect> make_stateless_dialect(const DialectParts& parts);

// The members of `_meta` that open a request in the stateless era.
std::string stateless_meta(const protocol::Peer& peer, bool with_roots);

}  // namespace upstream
