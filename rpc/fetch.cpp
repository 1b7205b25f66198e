#include "rpc/fetch.hpp"

#include <fmt/format.h>

#include "rpc/http_client.hpp"

namespace rpc {
namespace {

constexpr std::size_t largest_body = 1 << 20;

struct Receiver final : HttpExchange::Listener {
  void on_response(const HttpHead& head) override {
    fetched.head = head;
    is_done = head.has_type("text/event-stream");
  }
  void on_body(std::string_view piece, bool last) override {
    if (is_done) return;
    fetched.body += piece;
    is_done = last;
    if (fetched.body.size() > largest_body) on_failed("its answer is over 1 MiB", true);
  }
  void on_failed(const std::string& why, bool /*request_was_sent*/) override {
    if (!std::exchange(is_done, true)) error = why;
  }

  Fetched fetched;
  std::string error;
  bool is_done = false;
};

}  // namespace

Fetched fetch(const Fetch& request) {
  Loop loop;
  HttpClient client{loop, request.url, "User-Agent: mcp-gateway/" MCP_GATEWAY_VERSION "\r\n",
                    request.ca_file};
  client.confine(request.least_reach);
  Receiver receiver;
  Timer deadline{loop, [&] { receiver.on_failed("it did not answer within 20s", true); }};
  deadline.in(std::chrono::seconds{20});
  HttpExchange exchange{client, receiver};
  exchange.start({request.method, std::make_shared<const Url>(request.url), request.headers,
                  protocol::Buffer{request.body}});
  loop.run_while([&] { return !receiver.is_done; });
  if (!receiver.error.empty())
    throw std::runtime_error{fmt::format("{}: {}", request.url.origin(), receiver.error)};
  return std::move(receiver.fetched);
}

}  // namespace rpc
