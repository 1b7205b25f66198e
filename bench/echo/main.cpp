// bench-echo: puts the echo server on stdio or on Streamable HTTP.
#include <fmt/format.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <list>

#include "common/contract.hpp"
#include "common/framing.hpp"
#include "common/stream.hpp"
#include "echo/server.hpp"

namespace bench {
namespace {

void serve_stdio(Server& server) {
  Stream stream{STDIN_FILENO, STDOUT_FILENO};
  LineReader lines;
  while (const auto bytes = stream.read()) {
    lines.feed(*bytes, [&](std::string_view line) {
      for (const auto& message : server.answer(line).messages) {
        stream.write(message);
        stream.write("\n");
      }
    });
    stream.flush();
  }
}

struct Connection {
  explicit Connection(int socket) : stream{socket, socket} {}

  // False once the peer has closed.
  bool serve(Server& server, bool sse) {
    const auto bytes = stream.read();
    if (bytes && reader.feed(*bytes)) {
      respond(server, sse);
      reader.next();
    }
    return bytes.has_value();
  }

  void respond(Server& server, bool sse) {
    const auto& request = reader.message();
    if (request.method() == http::verb::delete_ && !server.stateless()) return send("200 OK");
    if (request.method() != http::verb::post) return send("405 Method Not Allowed");

    const auto answer = server.answer(request.body());
    if (answer.messages.empty()) return send("202 Accepted");
    const bool lacks_session = !server.stateless() && request["Mcp-Session-Id"].empty();
    const std::string_view headers = lacks_session ? "Mcp-Session-Id: bench\r\n" : "";
    if (answer.kind == Answer::Kind::error) {
      // The status that tells a probing client which era it has met.
      const auto* status = server.stateless() ? "404 Not Found"
                           : lacks_session    ? "400 Bad Request"
                                              : "200 OK";
      return send(status, answer.messages.front());
    }
    if (sse || answer.messages.size() > 1 || answer.kind == Answer::Kind::subscription) {
      return send_events(answer, headers);
    }
    send("200 OK", answer.messages.front(), headers);
  }

  void send(std::string_view status, std::string_view body = {}, std::string_view headers = {}) {
    stream.write(fmt::format("HTTP/1.1 {}\r\n{}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n",
                             status, headers, body.size()));
    stream.write(body);
  }

  void send_events(const Answer& answer, std::string_view headers) {
    stream.write(fmt::format(
        "HTTP/1.1 200 OK\r\n{}Content-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n",
        headers));
    for (const auto& message : answer.messages) {
      const auto event = fmt::format("event: message\ndata: {}\n\n", message);
      stream.write(fmt::format("{:x}\r\n{}\r\n", event.size(), event));
    }
    if (answer.kind != Answer::Kind::subscription) stream.write("0\r\n\r\n");
  }

  Stream stream;
  HttpReader<true> reader;
};

[[noreturn]] void serve_http(Server& server, std::uint16_t port, bool sse) {
  const int listener = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
  Stream arrivals{listener, listener};
  const int on = 1;
  setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);  // Accepted sockets inherit it.
  const auto address = loopback(port);
  checked(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  checked(listen(listener, SOMAXCONN), "listen");

  std::list<Connection> connections;
  for (;;) {
    std::vector streams{&arrivals};
    for (auto& connection : connections) streams.push_back(&connection.stream);
    Stream::wait(streams, std::chrono::hours{1});
    connections.remove_if(
        [&](Connection& each) { return each.stream.readable() && !each.serve(server, sse); });
    if (arrivals.readable()) {
      connections.emplace_back(checked(accept4(listener, nullptr, nullptr, SOCK_NONBLOCK), "accept"));
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  std::uint16_t port = 0;
  std::size_t tools = bench::default_tools;
  bool stateless = false;
  bool sse = false;
  CLI::App app{"An MCP server that does as little as it can."};
  app.add_option("--port", port, "Speak HTTP on this loopback port, in place of stdio");
  app.add_option("--tools", tools, "How many tools to list");
  app.add_flag("--stateless", stateless, "Speak 2026-07-28, in place of 2025-11-25");
  app.add_flag("--sse", sse, "Send every HTTP result as an event stream");
  CLI11_PARSE(app, argc, argv);

  std::signal(SIGPIPE, SIG_IGN);
  bench::Server server{stateless, tools};
  if (port != 0) bench::serve_http(server, port, sse);
  bench::serve_stdio(server);
} catch (const std::exception& error) {
  std::cerr << "bench-echo: " << error.what() << '\n';
  return 1;
}
