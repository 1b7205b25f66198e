// Toward a client of 2024-11-05 to 2025-11-25, which opens a session and takes requests from the server.
#pragma once

#include <map>

#include "front/outlet.hpp"
#include "gateway/session.hpp"
#include "protocol/revision.hpp"

namespace front {

class SessionRecord;

class HandshakeEra final : private gateway::Watch {
 public:
  // `standing` carries what belongs to no request. The session and its record, if any, must outlive this.
  HandshakeEra(gateway::Session& session, OutletPtr standing, SessionRecord* record = nullptr);
  ~HandshakeEra() override;

  // Returns false if no reply will come through the outlet.
  bool receive(const protocol::Message& message, const OutletPtr& outlet);
  // A message that another run or replica has received, and answered if need be.
  void replay(const protocol::Message& message, const OutletPtr& outlet);
  // Returns false if the id is no open question's.
  bool on_unreadable_answer(protocol::Json id, protocol::Flaw flaw);
  // The client can no longer answer.
  void refuse_questions();

  protocol::Revision revision() const { return revision_; }

 private:
  class CallReply;

  void on_request(const protocol::Message& request, const OutletPtr& outlet);
  bool receive_one(const protocol::Message& message, const OutletPtr& outlet);
  bool take_one_way(const protocol::Message& message);
  std::string initialize(const protocol::Message& request);
  upstream::QuestionPtr take_question(protocol::Json id);
  void ask(const upstream::QuestionPtr& question, Outlet& outlet);
  bool is_wanted(const protocol::Message& notice, const Outlet& outlet);
  void expect_completion(protocol::Json elicitation);

  void notify(const protocol::Message& notice, protocol::Splice& text) override;
  bool takes_questions() const override { return is_initialized_; }
  void ask(const upstream::QuestionPtr& question) override { ask(question, *standing_); }

  gateway::Session& session_;
  OutletPtr standing_;
  SessionRecord* record_;
  protocol::Revision revision_ = protocol::last_handshake_revision;
  protocol::Caller caller_;
  bool is_initialized_ = false;
  bool can_answer_ = true;
  std::int64_t last_question_ = 0;
  std::map<std::int64_t, upstream::QuestionPtr> questions_;
  std::vector<std::string> elicitations_;  // whose completion this client may hear of
};

}  // namespace front
