// How a call's outcome gets back to its client. The front has one for each era.
#pragma once

#include "gateway/catalogue.hpp"
#include "upstream/question.hpp"

namespace gateway {

class Call;
class Watch;

// The call owns its reply, and destroys it when it ends. If finish() has not come by then, it was cancelled.
// The reply must not cancel the call from inside any of these.
class Reply {
 public:
  virtual ~Reply() = default;

  // `text` is `reply` with the core's edits. The front adds its own, the client's id among them.
  virtual void finish(const protocol::Message& reply, protocol::Splice& text) = 0;
  virtual void notify(const protocol::Message& /*notice*/, protocol::Splice& /*text*/) {}
  virtual void ask(const upstream::QuestionPtr& /*question*/) {}

  // Whether the client now knows the call by this id.
  virtual bool answers(protocol::Json /*id*/) const { return false; }
  // An HTTP header of the request. Empty if there is none.
  virtual std::string_view header(std::string_view /*name*/) const { return {}; }
  virtual Adapter tool_adapter() const { return nullptr; }
  // A last check of the request, once its tool is known.
  virtual std::optional<protocol::Error> vet(std::span<const rpc::MirroredArgument> /*mirrored*/) const {
    return std::nullopt;
  }
  // Where the updates of a resource that it subscribes to go.
  virtual Watch* watch() const { return nullptr; }

  Call* call = nullptr;
};

}  // namespace gateway
