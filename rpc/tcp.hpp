// Makes TCP connections, in both directions.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "os/fd.hpp"
#include "rpc/loop.hpp"
#include "rpc/url.hpp"

namespace rpc {

struct CannotListen : std::system_error {
  CannotListen(std::error_code code, Address address)
      : std::system_error{code}, address{std::move(address)} {}
  // It names the process that holds a port in use, which takes a search of /proc.
  std::string explain() const;

  Address address;
};

class Acceptor {
 public:
  // Throws CannotListen.
  Acceptor(Loop& loop, const Address& address, std::function<void(os::Fd)> on_connection);
  ~Acceptor();

  // Takes the connections that the system has already let in, and no more.
  void close();

  // With the port that the system chose, if asked for port 0.
  const Address& address() const { return address_; }

 private:
  class State;
  std::shared_ptr<State> state_;
  Address address_;
};

// That of the nearest of its addresses. It blocks. A name that only a proxy can resolve is on the internet.
Reach reach_of(const Address& address);

// Connects to one host. Those who dial at the same time share one look-up of its name.
class Dialer {
 public:
  using OnDialed = std::function<void(os::Fd socket, const std::string& error)>;

  Dialer(Loop& loop, Address address, Reach least_reach);
  ~Dialer();

  // The callback comes later, within half a minute, unless the dialer is gone by then.
  void dial(OnDialed on_dialed);

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace rpc
