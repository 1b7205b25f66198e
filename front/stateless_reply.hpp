// The way back to a stateless client, and the parking of calls that have a question for it.
//
// Such a client takes no requests. When a server asks it something in mid-call, the call is parked: the
// client gets `input_required`, and its repeated request brings the answers and takes over the same call,
// which is never sent again.
//
// The requestState that a client gets is sealed. It holds the gateway's run and a parked call's number as a
// JSON array, or a stateless server's own state as a JSON string, or nothing.
#pragma once

#include "front/stateless_era.hpp"

namespace front {

class StatelessReply;

struct Parked {
  explicit Parked(rpc::Loop& loop) : loop{loop} {}

  void after(rpc::Duration delay, rpc::Task task) { timer.emplace(loop, std::move(task)).in(delay); }

  rpc::Loop& loop;
  StatelessReply* reply = nullptr;                // null once the call has ended
  std::optional<protocol::OwnedMessage> outcome;  // if it ended while parked
  int status = 200;
  std::map<std::string, upstream::QuestionPtr> questions;
  int last_question = 0;
  std::uint64_t number = 0;  // in the era's table; 0 while the client is there
  std::optional<rpc::Timer> timer;
};

class StatelessReply final : public gateway::Reply {
 public:
  StatelessReply(StatelessEra& era, OutletPtr outlet);
  ~StatelessReply() override;

  void finish(const protocol::Message& reply, protocol::Splice& text) override;
  void notify(const protocol::Message& notice, protocol::Splice& text) override;
  void ask(const upstream::QuestionPtr& question) override;
  bool answers(protocol::Json id) const override;
  std::string_view header(std::string_view name) const override { return outlet_->header(name); }
  gateway::Adapter tool_adapter() const override;
  std::optional<protocol::Error> vet(std::span<const rpc::MirroredArgument> mirrored) const override;

  // Hands a parked call to the request that repeats it.
  static void resume(StatelessEra& era, std::uint64_t number, const protocol::Message& request,
                     const protocol::Caller& caller, const OutletPtr& outlet);
  static void give_up(StatelessEra& era, std::uint64_t number);

 private:
  // The request that the client now knows the call by.
  const protocol::Message& request() const { return repeat_ ? repeat_->request : call->as_sent(); }
  const protocol::Caller& caller() const { return repeat_ ? repeat_->caller : *call->caller(); }

  void attach(OutletPtr outlet);
  OutletPtr detach();
  void park();
  std::optional<std::string> substitute_for(const protocol::Message& reply) const;
  std::string input_required(std::string_view questions, std::string_view state) const;
  void deliver(const protocol::Message& reply, protocol::Splice& text);

  struct Repeat {
    protocol::OwnedMessage request;
    protocol::Caller caller;
  };

  StatelessEra& era_;
  OutletPtr outlet_;  // null while parked
  std::unique_ptr<Repeat> repeat_;
  std::shared_ptr<Parked> parked_;
  std::string_view lacking_;  // the capability for want of which a question was refused
};

}  // namespace front
