#include "os/ports.hpp"

#include <fmt/format.h>

#include <fstream>
#include <iterator>
#include <map>
#include <set>
#include <sstream>

#include "os/processes.hpp"

namespace os {
namespace {

// By the name that /proc gives to a descriptor of the socket.
using Listeners = std::map<std::string, std::uint16_t>;

Listeners listeners() {
  constexpr std::string_view listening = "0A";
  Listeners found;
  for (const char* table : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    std::ifstream rows{table};
    for (std::string row; std::getline(rows, row);) {
      std::istringstream words{row};
      const std::vector<std::string> columns{std::istream_iterator<std::string>{words}, {}};
      if (columns.size() < 10 || columns[3] != listening) continue;
      const auto port = std::stoul(columns[1].substr(columns[1].find(':') + 1), nullptr, 16);
      found.emplace(fmt::format("socket:[{}]", columns[9]), static_cast<std::uint16_t>(port));
    }
  }
  return found;
}

std::set<std::uint16_t> ports_of(const Process& process, const Listeners& all) {
  std::set<std::uint16_t> ports;
  for (const auto& file : open_files(process.id)) {
    if (const auto found = all.find(file); found != all.end()) ports.insert(found->second);
  }
  return ports;
}

}  // namespace

std::optional<std::string> describe_port_holder(std::uint16_t port) {
  auto sockets = listeners();
  std::erase_if(sockets, [&](const auto& socket) { return socket.second != port; });
  if (sockets.empty()) return std::nullopt;

  for (const auto& process : ProcessTable{}.all()) {
    if (ports_of(process, sockets).empty()) continue;
    return fmt::format("process {} ({}), started {} s ago, child of process {} ({})", process.id,
                       short_command(process.id), process.age().count(), process.parent,
                       read_process(process.parent).value_or(Process{.name = "unknown"}).name);
  }
  return "a process of another user or container";
}

std::vector<std::uint16_t> ports_under(pid_t root) {
  const auto sockets = listeners();
  std::set<std::uint16_t> ports;
  for (const auto& process : ProcessTable{}.descendants_of(root)) ports.merge(ports_of(process, sockets));
  return {ports.begin(), ports.end()};
}

}  // namespace os
