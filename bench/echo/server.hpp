// What the echo server says to each MCP message, whatever the transport.
#pragma once

#include <simdjson.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

struct Answer {
  enum class Kind { result, error, subscription };

  std::vector<std::string> messages{};  // notices, then the reply; none for a notification
  Kind kind = Kind::result;
};

// Keeps no sessions and enforces no order: its cost is in every latency, and would flatter the ratios.
class Server {
 public:
  Server(bool stateless, std::size_t tools);

  Answer answer(std::string_view message);
  bool stateless() const { return stateless_; }

 private:
  std::string_view token(std::string_view pointer);
  Answer call_tool();
  Answer result(std::string_view members) const;
  Answer cacheable(std::string_view members) const;
  Answer error(int code, std::string_view message) const;

  bool stateless_;
  std::string tools_;
  simdjson::ondemand::parser parser_;

  // The message being answered.
  std::string text_;
  simdjson::ondemand::document document_;
  std::string_view id_;
};

}  // namespace bench
