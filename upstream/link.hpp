// One way to a server: a child's pipes, or HTTP.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "protocol/revision.hpp"
#include "rpc/mirror.hpp"
#include "upstream/request.hpp"

namespace upstream {

class Server;

class Link {
 public:
  // It is never called from inside a call to the link. `carrier` is the request on whose own stream
  // something came, where the transport has such streams.
  class Listener {
   public:
    virtual void on_message(const protocol::Message& message, CallId carrier) = 0;
    virtual void on_unreadable(const protocol::Remnant& remnant, CallId carrier) = 0;
    // This request will get no reply. With id 0, the trouble is no one request's.
    virtual void on_failed(CallId id, const Failure& failure) = 0;
    virtual void on_session_lost() = 0;
    virtual void on_notices_missed() = 0;
    // Nothing more will come. The listener closes the link.
    virtual void on_lost(const Failure& failure) = 0;
    virtual std::span<const rpc::MirroredArgument> mirrored_arguments(std::string_view tool) const = 0;

    // What replicas know the instance by. Empty if it is this gateway's alone.
    virtual const std::string& shared_name() const = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~Link() = default;

  // The revision of what follows; nothing, before `initialize` has settled it.
  virtual void speak(std::optional<protocol::Revision> /*revision*/) {}
  // `request` is null for a notification or an answer.
  virtual void send(protocol::Splice& message, const Request* request) = 0;
  virtual void cancel(CallId id, std::string_view reason);
  // Ends the handshake. `then` runs once later messages can neither overtake it nor go unheard.
  virtual void confirm_handshake(const rpc::Task& then);
  // The listener hears nothing more. `then` runs when nothing of the link is left, perhaps at once.
  virtual void close(rpc::Task then) = 0;

  // The id of its session at the server, empty if that keeps none. Nothing if the link is the session.
  virtual std::optional<std::string> session_id() const { return std::nullopt; }
  // The session is of no use, to other replicas either.
  virtual void condemn_session() {}
  // Whether other replicas have calls and subscriptions in the same session.
  virtual bool has_company() const { return false; }
  virtual std::size_t backlog() const { return 0; }
  // Whether the server is known to have read all that was sent, so that its silence means something.
  virtual bool has_been_read() const { return false; }
  // A guess at why the server is silent, as a sentence. Empty if there is none.
  virtual std::string explain_silence() const { return {}; }

  void send_text(std::string_view message);
};

// These throw std::runtime_error if the server cannot be started.
std::unique_ptr<Link> make_stdio_link(Server& server, Link::Listener& listener);
std::unique_ptr<Link> make_http_link(Server& server, Link::Listener& listener);
std::unique_ptr<Link> make_sse_link(Server& server, Link::Listener& listener);

}  // namespace upstream
