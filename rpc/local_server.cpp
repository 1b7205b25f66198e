#include "rpc/local_server.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <list>

#include "os/local_socket.hpp"
#include "rpc/stream.hpp"

namespace rpc {

using namespace std::chrono_literals;
using Local = boost::asio::local::stream_protocol;

class LocalServer::State {
 public:
  State(Loop& loop, os::Path socket, OnQuestion on_question)
      : loop_{loop},
        path_{std::move(socket)},
        on_question_{std::move(on_question)},
        acceptor_{loop.context(), Local{}, os::listen_locally(path_).release()},
        pause_{loop, [this] { accept(); }} {
    accept();
  }
  ~State() { ::unlink(path_.c_str()); }

 private:
  struct Asker final : Stream::Listener {
    Asker(State& server, os::Fd socket)
        : server{server},
          stream{server.loop_, std::move(socket), *this},
          deadline{server.loop_, [this] { close(); }} {
      deadline.in(10s);
      stream.start_reading();
    }

    void on_bytes(std::string_view bytes) override {
      stream.pause_reading();
      server.on_question_(
          std::string{bytes.substr(0, bytes.find('\n'))},
          guard([this](const std::string& text) { stream.out().append({text.c_str(), text.size() + 1}); }));
    }
    void on_flushed() override { close(); }
    void on_end(const std::string& /*error*/) override { close(); }
    void close() {
      server.askers_.remove_if([this](const Asker& each) { return &each == this; });
    }

    State& server;
    Stream stream;
    Timer deadline;
    Guard guard;
  };

  void accept() {
    acceptor_.async_accept(guard_([this](boost::system::error_code error, Local::socket socket) {
      if (error) {
        pause_.in(1s);
        return;
      }
      askers_.emplace_back(*this, os::Fd{socket.release()});
      accept();
    }));
  }

  Loop& loop_;
  os::Path path_;
  OnQuestion on_question_;
  Local::acceptor acceptor_;
  Timer pause_;
  std::list<Asker> askers_;
  Guard guard_;
};

LocalServer::LocalServer(Loop& loop, os::Path socket, OnQuestion on_question)
    : state_{std::make_shared<State>(loop, std::move(socket), std::move(on_question))} {}

LocalServer::~LocalServer() = default;

}  // namespace rpc
