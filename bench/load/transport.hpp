// The client's side of MCP's two transports.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

struct Request {
  std::string_view method;
  std::string_view name;  // the tool or the resource, if there is one
  std::string_view json;
};

using OnMessage = std::function<void(std::string_view)>;

// Every failure throws: a figure from a run that went wrong is worth nothing.
class Transport {
 public:
  virtual ~Transport() = default;

  // False if no connection is free.
  virtual bool ready() const = 0;
  virtual void send(const Request& request) = 0;
  // Waits for the peer, and hands over the whole messages that have come.
  virtual void receive(const OnMessage& on_message) = 0;
  // Ends the run, checking that a command exits cleanly and that a GET stream is still open.
  virtual void finish() = 0;
};

class StdioTransport : public Transport {
 public:
  static std::unique_ptr<StdioTransport> spawn(std::vector<std::string> command);
  virtual pid_t pid() const = 0;
};

struct Endpoint {
  std::uint16_t port = 0;
  bool tls = false;
  std::string token{};
};

// Its connections share one session.
class HttpTransport : public Transport {
 public:
  static std::unique_ptr<HttpTransport> connect(const Endpoint& endpoint, std::size_t connections,
                                                bool stateless);
  // Gives the first connection over to the session's GET stream.
  virtual void open_stream() = 0;
};

}  // namespace bench
