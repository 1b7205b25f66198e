// Where the messages about one request go: stdout, an HTTP response, or a batch.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "protocol/compose.hpp"
#include "protocol/splice.hpp"
#include "rpc/loop.hpp"
#include "rpc/mirror.hpp"

namespace front {

// A client with more than this unread loses progress and log messages, which are the first things to go.
inline constexpr std::size_t tolerated_backlog = 4 << 20;

class Outlet {
 public:
  virtual ~Outlet() = default;

  // A notice or a question. Returns false if this outlet can carry only a reply.
  virtual bool send(protocol::Splice& message) = 0;
  // The reply. Only HTTP has a use for the status.
  virtual void finish(protocol::Splice& reply, int status) = 0;
  // No reply will come.
  virtual void abandon() {}

  virtual bool is_behind() const { return false; }
  // Runs the task if the client hangs up on this request. Null takes that back.
  virtual void on_hangup(rpc::Task /*task*/) {}  // NOLINT(performance-unnecessary-value-param): HTTP keeps it
  virtual std::string_view header(std::string_view /*name*/) const { return {}; }
  // Compares the headers that repeat a tool's arguments with the arguments.
  virtual std::optional<protocol::Error> vet(std::span<const rpc::MirroredArgument> /*mirrored*/,
                                             protocol::Json /*arguments*/) const {
    return std::nullopt;
  }

  bool send_text(std::string_view message) {
    protocol::Splice unedited{message};
    return send(unedited);
  }
  void finish_text(std::string_view reply, int status = 200) {
    protocol::Splice unedited{reply};
    finish(unedited, status);
  }
};

using OutletPtr = std::shared_ptr<Outlet>;

}  // namespace front
