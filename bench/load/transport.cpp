#include "load/transport.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <openssl/ssl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <list>
#include <stdexcept>

#include "common/contract.hpp"
#include "common/framing.hpp"
#include "common/stream.hpp"

namespace bench {
namespace {

void await(const std::vector<Stream*>& streams) {
  if (!Stream::wait(streams, std::chrono::seconds{15})) throw std::runtime_error{"no reply in 15 s"};
}

std::string_view read_open(Stream& stream) {
  if (const auto bytes = stream.read()) return *bytes;
  throw std::runtime_error{"the peer closed the connection"};
}

class Child final : public StdioTransport {
 public:
  explicit Child(std::vector<std::string> command) {
    std::array<int, 2> input{};
    std::array<int, 2> output{};
    checked(pipe2(input.data(), O_CLOEXEC), "pipe");
    checked(pipe2(output.data(), O_CLOEXEC), "pipe");
    const Stream childs_ends{input[0], output[1]};
    stream_.emplace(output[0], input[1]);
    fcntl(output[0], F_SETFL, O_NONBLOCK);
    fcntl(input[1], F_SETFL, O_NONBLOCK);

    std::vector<char*> argv(command.size() + 1);
    std::ranges::transform(command, argv.begin(), [](std::string& word) { return word.data(); });
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);
    const int error = posix_spawnp(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error{error, std::generic_category(), command[0]};
  }

  pid_t pid() const override { return pid_; }
  bool ready() const override { return true; }

  void send(const Request& request) override {
    stream_->write(request.json);
    stream_->write("\n");
  }

  void receive(const OnMessage& on_message) override {
    await({&*stream_});
    if (stream_->readable()) lines_.feed(read_open(*stream_), on_message);
  }

  void finish() override {
    stream_.reset();
    int status = 0;
    checked(waitpid(pid_, &status, 0), "waitpid");
    if (status != 0) throw std::runtime_error{fmt::format("the command ended with wait status {}", status)};
  }

 private:
  pid_t pid_ = 0;
  std::optional<Stream> stream_;
  LineReader lines_;
};

// Verifies no certificate: the peer is on loopback, and made for this run.
SSL* start_tls(int socket) {
  static SSL_CTX* const context = SSL_CTX_new(TLS_client_method());
  SSL* tls = SSL_new(context);
  SSL_set_mode(tls, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_fd(tls, socket);
  if (SSL_connect(tls) != 1) throw std::runtime_error{"the TLS handshake failed"};
  return tls;
}

Stream dial(const Endpoint& endpoint) {
  const int fd = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
  const auto address = loopback(endpoint.port);
  checked(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  const int on = 1;
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  SSL* tls = endpoint.tls ? start_tls(fd) : nullptr;
  fcntl(fd, F_SETFL, O_NONBLOCK);
  return {fd, fd, tls};
}

struct Connection {
  explicit Connection(const Endpoint& endpoint) : stream{dial(endpoint)} {}

  Stream stream;
  HttpReader<false> reader;
  LineReader events;
  bool busy = false;
};

class Session final : public HttpTransport {
 public:
  Session(const Endpoint& endpoint, std::size_t connections, bool stateless)
      : stateless_{stateless},
        headers_{fmt::format("Host: 127.0.0.1:{}\r\nMCP-Protocol-Version: {}\r\n", endpoint.port,
                             stateless ? stateless_revision : handshake_revision)} {
    if (!endpoint.token.empty()) headers_ += fmt::format("Authorization: Bearer {}\r\n", endpoint.token);
    while (streams_.size() < connections) streams_.push_back(&connections_.emplace_back(endpoint).stream);
  }

  bool ready() const override { return !std::ranges::all_of(connections_, &Connection::busy); }

  void send(const Request& request) override {
    auto& connection = *std::ranges::find(connections_, false, &Connection::busy);
    connection.busy = true;
    auto& out = connection.stream;
    out.write(
        fmt::format("POST /mcp HTTP/1.1\r\n{}Accept: application/json, text/event-stream\r\n"
                    "Content-Type: application/json\r\nContent-Length: {}\r\n",
                    headers_, request.json.size()));
    if (stateless_) out.write(fmt::format("Mcp-Method: {}\r\n", request.method));
    if (stateless_ && !request.name.empty()) out.write(fmt::format("Mcp-Name: {}\r\n", request.name));
    out.write("\r\n");
    out.write(request.json);
  }

  void receive(const OnMessage& on_message) override {
    await(streams_);
    for (auto& connection : connections_) {
      if (connection.stream.readable()) read_response(connection, on_message);
    }
  }

  void open_stream() override {
    auto& connection = connections_.front();
    const OnMessage ignore = [](std::string_view) {};
    while (connection.busy) receive(ignore);
    connection.stream.write(
        fmt::format("GET /mcp HTTP/1.1\r\n{}Accept: text/event-stream\r\n\r\n", headers_));
    while (!connection.reader.has_header()) receive(ignore);
  }

  void finish() override {
    auto& connection = connections_.front();
    const bool streaming = !connection.busy && connection.reader.has_header();
    if (streaming && connection.reader.feed(read_open(connection.stream))) {
      throw std::runtime_error{"the peer ended a GET stream"};
    }
  }

 private:
  void read_response(Connection& connection, const OnMessage& on_message) {
    const bool whole = connection.reader.feed(read_open(connection.stream));
    if (!connection.reader.has_header()) return;
    auto& response = connection.reader.message();
    auto& body = response.body();
    if (response.result_int() >= 300) {
      throw std::runtime_error{fmt::format("HTTP status {}: {:.300}", response.result_int(), body)};
    }
    if (const auto id = response["Mcp-Session-Id"]; !joined_ && !id.empty()) {
      headers_ += fmt::format("Mcp-Session-Id: {}\r\n", std::string_view{id});
      joined_ = true;
    }
    if (response[http::field::content_type].starts_with("text/event-stream")) {
      connection.events.feed(body, [&](std::string_view line) {
        // An event without JSON only gives the client an id to resume from.
        if (line.starts_with("data:") && line.find('{') != std::string_view::npos) on_message(line.substr(5));
      });
      body.clear();
    }
    if (!whole) return;
    if (response.result() == http::status::ok && !body.empty()) on_message(body);
    connection.reader.next();
    connection.busy = false;
  }

  bool stateless_;
  bool joined_ = false;
  std::string headers_;  // those that every request carries
  std::list<Connection> connections_;
  std::vector<Stream*> streams_;
};

}  // namespace

std::unique_ptr<StdioTransport> StdioTransport::spawn(std::vector<std::string> command) {
  return std::make_unique<Child>(std::move(command));
}

std::unique_ptr<HttpTransport> HttpTransport::connect(const Endpoint& endpoint, std::size_t connections,
                                                      bool stateless) {
  return std::make_unique<Session>(endpoint, connections, stateless);
}

}  // namespace bench
