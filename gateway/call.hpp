// One request of a client, from the moment it is read until it ends.
//
// Ownership: its session owns it, and it owns its bytes and its Reply. It keeps alive the catalogue that
// routed it and the instance that it went to.
//
// Invariant: it ends exactly once, by finish(), answer(), refuse(), fail() or cancel(), or when the server
// replies. Ending destroys it, so nothing may touch it after any of those, or after forward().
#pragma once

#include <boost/intrusive/list_hook.hpp>

#include "gateway/reply.hpp"
#include "upstream/instance.hpp"

namespace gateway {

class Session;

class Call final : public upstream::Request, public boost::intrusive::list_base_hook<> {
 public:
  Call(Session& session, const protocol::Message& request, protocol::Caller caller,
       std::unique_ptr<Reply> reply);

  const protocol::Message& message() const override { return request_; }
  const protocol::Caller* caller() const override { return &caller_; }
  Session& session() const { return session_; }
  Reply& reply() const { return *reply_; }
  // The tool or prompt that it names, once that is known.
  const Route* route() const { return route_; }
  // Wraps a callback so that it does nothing if the call has ended by then.
  const rpc::Guard& guard() { return guard_ ? *guard_ : guard_.emplace(); }

  void set_route(CataloguePtr catalogue, const Route& route);
  // Sends it on with the server's own name in place of `field`.
  void forward(protocol::Field field);
  void forward(std::shared_ptr<upstream::Instance> instance, protocol::Field field, std::string own_name);

  void finish(const protocol::Message& reply);
  void answer(std::string_view result);
  void refuse(const protocol::Error& error, metrics::Outcome outcome = metrics::Outcome::error);
  // `text` is a whole sentence. A tool call ends as a result that the model can read.
  void fail(const std::string& text, metrics::Outcome outcome, bool as_protocol_error = false);
  void cancel(std::string_view reason);

  // For the router, which runs again when what the call waits for has come.
  bool is_waiting = false;
  bool has_looked = false;

 private:
  void edit(protocol::Splice& request) const override;
  std::string_view subject() const override;
  upstream::OwnerId owner() const override;
  void on_reply(const protocol::Message& reply) override;
  void on_failure(const upstream::Failure& failure) override;
  void on_notice(const protocol::Message& notice) override;
  void on_question(const upstream::QuestionPtr& question) override;

  void show_links(const protocol::Message& reply, protocol::Splice& text);
  void show_tasks(const protocol::Message& reply, protocol::Splice& text);
  void finish(const protocol::Message& reply, metrics::Outcome outcome);
  void end(metrics::Outcome outcome);

  Session& session_;
  protocol::OwnedMessage request_;
  protocol::Caller caller_;
  std::unique_ptr<Reply> reply_;
  CataloguePtr catalogue_;
  const Route* route_ = nullptr;
  std::shared_ptr<upstream::Instance> instance_;
  protocol::Field renamed_ = protocol::Field::none;
  std::string own_name_;  // where there is no route
  std::optional<rpc::Guard> guard_;
};

}  // namespace gateway
