// One connection to Redis, which is made again whenever it breaks. The only user of hiredis.
//
// hiredis writes and reads the protocol. The bytes go through the gateway's own streams, which bring the
// loop, name look-ups off it, and the TLS that Debian's hiredis lacks.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rpc/stream.hpp"
#include "rpc/tcp.hpp"
#include "rpc/tls.hpp"
#include "store/settings.hpp"

struct redisReader;  // NOLINT(readability-identifier-naming): hiredis names it

namespace store {

using Words = std::vector<std::string>;

struct Reply {
  std::int64_t integer = 0;
  std::string text{};
  std::vector<Reply> elements{};
};

// The reply is null if Redis is down, silent for a second, or refuses the command.
using OnReply = std::function<void(const Reply*)>;

class Redis final : private rpc::Stream::Listener {
 public:
  struct Role {
    Words first_command;  // the connection is up once this is answered
    rpc::Task on_change;
    std::function<void(const std::string&)> on_message{};  // of a channel that it has subscribed to
  };

  Redis(rpc::Loop& loop, const ClusterSettings& settings, Role role);

  // Commands run in the order given. While it is down they fail without a wait, and none is sent twice.
  void send(const Words& command, OnReply on_reply);

  // At the start it is neither up nor down, and commands wait for it.
  bool is_up() const { return is_up_; }
  // Why it is down, or empty.
  const std::string& trouble() const { return trouble_; }

 private:
  void connect();
  void greet(os::Fd socket);
  void write(const Words& command, OnReply on_reply);
  void fail(const std::string& why);
  void on_timer();
  void on_bytes(std::string_view bytes) override;
  void on_end(const std::string& error) override;

  rpc::Loop& loop_;
  const ClusterSettings& settings_;
  Role role_;
  rpc::Dialer dialer_;
  std::optional<rpc::Tls> tls_;
  std::optional<rpc::Stream> stream_;
  std::shared_ptr<redisReader> reader_;
  std::vector<std::pair<Words, OnReply>> early_;
  std::deque<OnReply> awaited_;
  bool is_up_ = false;
  bool is_connecting_ = false;
  std::string trouble_;
  rpc::Timer timer_;
  rpc::Guard attempt_;
  rpc::Guard guard_;
};

}  // namespace store
