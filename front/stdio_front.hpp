// Serves one client on stdin and stdout, in whichever era each of its messages speaks.
#pragma once

#include "front/handshake_era.hpp"
#include "front/stateless_era.hpp"
#include "gateway/gateway.hpp"
#include "os/self.hpp"
#include "rpc/lines.hpp"

namespace front {

class StdioFront final : private rpc::Lines::Listener {
 public:
  // `on_done` runs when the client has gone, and all is answered and stopped.
  StdioFront(gateway::Gateway& gateway, rpc::Task on_done);

  // Ends the calls in flight with an error, and stops.
  void stop();
  bool is_ready() const { return leave_by_ == rpc::never; }

 private:
  class Stdout;

  void on_message(const protocol::Message& message) override;
  void on_unreadable(const protocol::Remnant& remnant) override;
  void on_input_end() override;
  void on_output_failed() override { stop(); }
  void on_flushed() override;
  void pause_if_unread();
  void shut_down();
  void finish_if_done();

  gateway::Gateway& gateway_;
  rpc::Task on_done_;
  os::StandardStreams streams_;
  rpc::Lines lines_;
  OutletPtr outlet_;
  gateway::Session session_;
  HandshakeEra handshake_;
  StatelessEra stateless_;
  rpc::Timer patience_;
  bool is_paused_ = false;
  bool is_stopping_ = false;
  bool has_stopped_ = false;
  rpc::TimePoint leave_by_ = rpc::never;
  rpc::Guard guard_;
};

}  // namespace front
