#include "rpc/tcp.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <list>

#include "os/ports.hpp"

namespace rpc {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
using namespace std::chrono_literals;

struct Lookup {
  std::vector<tcp::endpoint> endpoints;
  error_code error;
};

Lookup look_up(const Address& address) {
  asio::io_context unused;
  Lookup lookup;
  const auto found = tcp::resolver{unused}.resolve(address.host, std::to_string(address.port),
                                                   tcp::resolver::numeric_service, lookup.error);
  lookup.endpoints.assign(found.begin(), found.end());
  return lookup;
}

Reach reach_of(const asio::ip::address& address) {
  if (address.is_v6() && !address.to_v6().is_v4_mapped()) {
    const auto v6 = address.to_v6();
    if (v6.is_loopback() || v6.is_unspecified() || v6.is_link_local()) return Reach::this_machine;
    return (v6.to_bytes()[0] & 0xFEU) == 0xFC || v6.is_site_local() ? Reach::private_network
                                                                    : Reach::internet;
  }
  const auto v4 = address.is_v6() ? make_address_v4(asio::ip::v4_mapped, address.to_v6()) : address.to_v4();
  const auto is_in = [&](const char* block) {
    const auto network = asio::ip::make_network_v4(block);
    return asio::ip::network_v4{v4, network.prefix_length()}.network() == network.network();
  };
  if (std::ranges::any_of(std::array{"127.0.0.0/8", "0.0.0.0/8", "169.254.0.0/16"}, is_in))
    return Reach::this_machine;
  return std::ranges::any_of(std::array{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"},
                             is_in)
             ? Reach::private_network
             : Reach::internet;
}

// The kernel ends a connection whose peer has vanished, or has read nothing for a minute.
os::Fd tuned(tcp::socket& socket) {
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket.native_handle(), level, option, &value, sizeof value);
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 60'000);
  return os::Fd{socket.release()};
}

}  // namespace

Reach reach_of(const Address& address) {
  auto nearest = Reach::internet;
  for (const auto& endpoint : look_up(address).endpoints)
    nearest = std::min(nearest, reach_of(endpoint.address()));
  return nearest;
}

std::string CannotListen::explain() const {
  const auto holder =
      code() == std::errc::address_in_use ? os::describe_port_holder(address.port) : std::nullopt;
  return fmt::format("cannot listen on {}: {}", address.text(),
                     holder ? "the port is held by " + *holder : code().message());
}

class Acceptor::State : public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, const tcp::endpoint& endpoint, std::function<void(os::Fd)> on_connection)
      : acceptor{loop.context(), endpoint},
        on_connection{std::move(on_connection)},
        pause{loop, [this] { accept(); }} {}

  void accept() {
    if (!acceptor.is_open()) return;
    acceptor.async_accept([self = shared_from_this()](error_code error, tcp::socket socket) {
      if (!self->on_connection) return;
      if (error) {
        self->pause.in(50ms);  // out of descriptors: trying again at once would spin
        return;
      }
      self->on_connection(tuned(socket));
      self->accept();
    });
  }

  tcp::acceptor acceptor;
  std::function<void(os::Fd)> on_connection;
  Timer pause;
};

Acceptor::Acceptor(Loop& loop, const Address& address, std::function<void(os::Fd)> on_connection)
    : address_{address} {
  try {
    const auto lookup = look_up(address);
    if (lookup.error) throw boost::system::system_error{lookup.error};
    state_ = std::make_shared<State>(loop, lookup.endpoints.front(), std::move(on_connection));
  } catch (const boost::system::system_error& error) {
    throw CannotListen{error.code(), address};
  }
  address_.port = state_->acceptor.local_endpoint().port();
  state_->accept();
}

void Acceptor::close() {
  auto& acceptor = state_->acceptor;
  error_code none_left;
  std::ignore = acceptor.non_blocking(true, none_left);
  while (!none_left) {
    if (auto socket = acceptor.accept(none_left); !none_left) state_->on_connection(tuned(socket));
  }
  std::ignore = acceptor.close(none_left);
}

Acceptor::~Acceptor() {
  state_->on_connection = nullptr;
  error_code ignored;
  std::ignore = state_->acceptor.close(ignored);
}

class Dialer::State : public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, Address address, Reach least_reach)
      : loop_{loop}, address_{std::move(address)}, least_reach_{least_reach} {}

  void dial(OnDialed on_dialed) {
    const auto attempt = attempts_.emplace(attempts_.end(), *this, std::move(on_dialed));
    attempt->self = attempt;
    if (Clock::now() < known_until_) {
      attempt->start(known_);
      return;
    }
    attempt->deadline.in(15s);
    if (std::exchange(looking_up_, true)) return;
    auto lookup = std::make_shared<Lookup>();
    loop_.offload([lookup, address = address_] { *lookup = look_up(address); },
                  guard_([this, lookup] { on_looked_up(*lookup); }));
  }

 private:
  // Tries each of the host's addresses in turn.
  struct Attempt {
    Attempt(State& dialer, OnDialed on_dialed)
        : dialer{dialer},
          on_dialed{std::move(on_dialed)},
          socket{dialer.loop_.context()},
          deadline{dialer.loop_, [this] {
                     try_next(started ? "the connection timed out" : "the name server did not answer");
                   }} {}

    void start(const Lookup& lookup) {
      started = true;
      left.assign(lookup.endpoints.rbegin(), lookup.endpoints.rend());
      constexpr std::size_t most_addresses = 5;
      if (left.size() > most_addresses) left.erase(left.begin(), left.end() - most_addresses);
      try_next(lookup.error.message());
    }

    void try_next(const std::string& error) {
      guard.renew();
      socket = tcp::socket{dialer.loop_.context()};
      if (left.empty()) {
        finish(error);
        return;
      }
      deadline.in(left.size() > 1 ? 3s : 10s);
      socket.async_connect(left.back(), guard([this](error_code failed) {
                             if (failed) {
                               try_next(failed.message());
                             } else {
                               finish({});
                             }
                           }));
      left.pop_back();
    }

    void finish(const std::string& error) {
      if (!error.empty()) dialer.known_until_ = {};
      const auto callback = std::move(on_dialed);
      auto connected = error.empty() ? tuned(socket) : os::Fd{};
      const auto kept = dialer.shared_from_this();
      kept->attempts_.erase(self);
      callback(std::move(connected), error);
    }

    State& dialer;
    OnDialed on_dialed;
    tcp::socket socket;
    Timer deadline;
    Guard guard;
    std::vector<tcp::endpoint> left;
    std::list<Attempt>::iterator self;
    bool started = false;
  };

  void on_looked_up(Lookup lookup) {
    // A name may resolve to another address now than when it was judged.
    std::erase_if(lookup.endpoints,
                  [&](const tcp::endpoint& each) { return reach_of(each.address()) < least_reach_; });
    if (!lookup.error && lookup.endpoints.empty()) lookup.error = asio::error::access_denied;
    const auto kept = shared_from_this();
    looking_up_ = false;
    known_ = lookup;
    known_until_ = lookup.error ? TimePoint{} : Clock::now() + 10s;
    std::vector<Attempt*> waiting;
    for (auto& attempt : attempts_) {
      if (!attempt.started) waiting.push_back(&attempt);
    }
    for (auto* attempt : waiting) attempt->start(lookup);
  }

  Loop& loop_;
  Address address_;
  Reach least_reach_;
  std::list<Attempt> attempts_;
  Lookup known_;
  TimePoint known_until_;
  bool looking_up_ = false;
  Guard guard_;
};

Dialer::Dialer(Loop& loop, Address address, Reach least_reach)
    : state_{std::make_shared<State>(loop, std::move(address), least_reach)} {}
Dialer::~Dialer() = default;

void Dialer::dial(OnDialed on_dialed) { state_->dial(std::move(on_dialed)); }

}  // namespace rpc
