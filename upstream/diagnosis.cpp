#include "upstream/diagnosis.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <re2/re2.h>

#include "os/ports.hpp"

namespace upstream {
namespace {

// Node, Python, Go and Java each word it in their own way, and not all name the port on the same line.
std::string explain_port_in_use(const std::string& last_words) {
  static const RE2 complaint{"(?i)EADDRINUSE|address (?:is )?already in use|port .* in use"};
  static const RE2 number{R"((?i)(?:[:,]|port) ?(\d{2,5})\b)"};
  if (!RE2::PartialMatch(last_words, complaint)) return {};
  re2::StringPiece rest{last_words};
  for (int port = 0; RE2::FindAndConsume(&rest, number, &port);) {
    if (const auto holder = port > 1023 && port <= 65535 ? os::describe_port_holder(port) : std::nullopt) {
      return fmt::format("Its port {} is held by {}. If that is an orphan of an earlier run, stop it", port,
                         *holder);
    }
  }
  return "A port that it needs is in use";
}

}  // namespace

Failure diagnose(Failure failure, const Server& server) {
  if (failure.cause == Cause::unreachable && failure.text.ends_with("refused") &&
      server.settings.endpoint->url.address.is_loopback()) {
    failure.text +=
        fmt::format(". Start it, or add servers.{}.command to have the gateway start it", server.name);
  }
  if (failure.cause != Cause::crash) return failure;

  const auto last_words = fmt::to_string(fmt::join(server.last_words->lines, "\n"));
  auto explanation = explain_port_in_use(last_words);
  if (last_words.find("would start itself") != std::string::npos) {
    explanation =
        fmt::format("It is this very gateway, which would start itself. Remove servers.{}", server.name);
  }
  if (!explanation.empty()) failure.text += ". " + explanation;
  return failure;
}

}  // namespace upstream
