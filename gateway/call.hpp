// One request of a client, from the moment it is read until it ends.
//
// Ownership: its session owns it, and it owns its bytes and its Reply. It keeps alive the catalogue that
// routed it and the instance that it went to.
//
// Invariant: it ends exactly once, by any of the functions from finish() to cancel(), or when the server
// replies. Ending destroys it, so nothing may touch it after any of those, or after forward().
#pragma once

#include <boost/intrusive/list_hook.hpp>

#include "gateway/reply.hpp"
#include "gateway/trace.hpp"
#include "metrics/log.hpp"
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

  // The request before any rewrite().
  const protocol::Message& as_sent() const { return as_sent_ ? *as_sent_ : request_; }
  void rewrite(protocol::Splice& edited);

  const CataloguePtr& catalogue() const { return catalogue_; }
  void set_route(CataloguePtr catalogue, const Route& route);
  // Names what it is about, for a call that ends before it is forwarded.
  void set_subject(std::string_view server, std::string own_name);
  // Sends it on with the server's own name in place of `field`.
  void forward(protocol::Field field);
  void forward(std::shared_ptr<upstream::Instance> instance, protocol::Field field, std::string own_name);

  void finish(const protocol::Message& reply);
  void answer(std::string_view result);
  void refuse(const protocol::Error& error);
  // As refuse(), for what `rule` hides.
  void hide(std::string_view rule, const protocol::Error& error);
  // These end a tool call as a result that the model can read. Each `text` is a whole sentence.
  void deny(std::string_view rule, const std::string& text);
  void fail(upstream::Server& server, const upstream::Failure& failure);
  void fail_quietly(const std::string& text);
  void cancel(std::string_view reason);
  // After a reload: ends the call if its client may no longer make it.
  void review_rights();

  // The router's notes. It runs again when what the call waits for has come.
  struct Routing {
    bool is_waiting = false;
    bool has_looked = false;
    bool is_vetted = false;
    bool is_indirect = false;
    bool needs_read_only = false;
    rpc::TimePoint resolving_until{};
    SetupPtr resolved_under{};
    std::string origin{};  // of the task that it is about
  } routing;

 private:
  void edit(protocol::Splice& request) const override;
  std::string_view subject() const override;
  std::string_view origin() const override { return routing.origin; }
  upstream::OwnerId owner() const override;
  void on_reply(const protocol::Message& reply) override;
  void on_failure(const upstream::Failure& failure) override;
  void on_notice(const protocol::Message& notice) override;
  void on_question(const upstream::QuestionPtr& question) override;

  void show_links(const protocol::Message& reply, protocol::Splice& text);
  void show_tasks(const protocol::Message& reply, protocol::Splice& text);
  std::string tell(std::string_view text) const;
  void finish(const protocol::Message& reply, protocol::Splice& text, metrics::Outcome outcome,
              std::string_view rule = {});
  void finish_as(const std::string& reply, metrics::Outcome outcome, std::string_view rule = {});
  std::string failure_reply(const std::string& text, bool as_protocol_error) const;
  void end(metrics::Outcome outcome, std::string_view rule, const protocol::Message* reply);
  void log(logging::Level level, const std::string& text) const;
  bool offers_login(upstream::Server& server, const std::string& text);
  void measure(metrics::Outcome outcome, rpc::TimePoint now, rpc::Duration duration, std::size_t reply_bytes);
  const std::string& server_name() const;

  Session& session_;
  std::uint64_t number_;
  protocol::OwnedMessage request_;
  std::unique_ptr<protocol::OwnedMessage> as_sent_;
  protocol::Caller caller_;
  std::unique_ptr<Reply> reply_;
  CataloguePtr catalogue_;
  const Route* route_ = nullptr;
  std::shared_ptr<upstream::Instance> instance_;
  protocol::Field renamed_ = protocol::Field::none;
  // Where there is no route.
  std::string server_name_;
  std::string own_name_;
  std::optional<rpc::Duration> own_time_;  // the gateway's share of the way in, once it has been forwarded
  std::unique_ptr<Trace> trace_;
  std::optional<rpc::Guard> guard_;
};

}  // namespace gateway
