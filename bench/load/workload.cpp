#include "load/workload.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "common/contract.hpp"

namespace bench {

Workload greeting(bool stateless) {
  if (stateless) return {.method = "server/discover", .expected = std::string{stateless_revision}};
  return {.method = "initialize",
          .params = fmt::format(
              R"("protocolVersion":"{}","capabilities":{{}},"clientInfo":{{"name":"load","version":"1"}})",
              handshake_revision),
          .expected = std::string{handshake_revision}};
}

Workload find_workload(std::string_view name, std::string_view prefix, std::size_t tools) {
  const auto call = [&](std::string_view tool, const std::string& expected, std::size_t notices = 0) {
    return Workload{.method = "tools/call",
                    .name = fmt::format("{}{}", prefix, tool),
                    .params = fmt::format(R"("name":"{}{}")", prefix, tool),
                    .expected = expected,
                    .notices = notices};
  };
  const auto echo = [&](const std::string& text) {
    auto workload = call("echo", text + '"');
    workload.text = text;
    return workload;
  };

  if (name == "small") return echo(plain_text(90));  // The id makes it 100.
  if (name == "large") return echo(plain_text(megabyte));
  if (name == "escapes") return echo(repeat(R"(\"a\"\tC:\\b\n\u00e9\ud83d\ude00 é 日本語 😀)", megabyte));
  if (name == "numbers") return call("numbers", number_array());
  if (name == "progress") return call("progress", R"("content":[])", progress_notices);
  if (name == "list") {
    return {.method = "tools/list", .expected = fmt::format(R"("{}echo")", prefix), .tools = tools};
  }
  if (name == "resource") {
    return {.method = "resources/read",
            .name = std::string{resource_uri},
            .params = fmt::format(R"("uri":"{}")", resource_uri),
            .expected = fmt::format(R"("{}")", resource_text())};
  }
  throw std::invalid_argument{fmt::format("there is no workload \"{}\"", name)};
}

}  // namespace bench
