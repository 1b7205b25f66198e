#include "os/local_socket.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <optional>

namespace os {
namespace {

// An address holds 108 bytes, which a home folder alone may exceed, so it goes through a descriptor.
template <class Use>
Fd socket_at(const Path& path, Use use) {
  const Fd folder{checked(::open(path.parent_path().c_str(), O_PATH | O_CLOEXEC), path.string())};
  sockaddr_un address{AF_UNIX, {}};
  fmt::format_to_n(address.sun_path, sizeof address.sun_path - 1, "/proc/self/fd/{}/{}", folder.get(),
                   path.filename().string());
  Fd socket{checked(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket")};
  checked(use(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), path.string());
  return socket;
}

// Nothing if the answer does not end in time.
std::optional<std::string> read_answer(const Fd& socket, std::chrono::steady_clock::time_point deadline) {
  std::string answer;
  std::array<char, 65536> block;
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now()).count();
    pollfd readable{socket.get(), POLLIN, 0};
    // One that is late must not cost the others, who have been waiting to write, their turn.
    constexpr std::int64_t least_wait = 100;
    if (TEMP_FAILURE_RETRY(::poll(&readable, 1, static_cast<int>(std::max(left, least_wait)))) <= 0)
      return std::nullopt;
    const auto count = ::read(socket.get(), block.data(), block.size());
    if (count <= 0) return count == 0 ? std::optional{answer} : std::nullopt;
    answer.append(block.data(), static_cast<std::size_t>(count));
  }
}

}  // namespace

Fd listen_locally(const Path& socket) {
  ::unlink(socket.c_str());
  auto listener = socket_at(socket, ::bind);
  checked(::listen(listener.get(), SOMAXCONN), "listen");
  return listener;
}

std::vector<std::optional<std::string>> ask_locally(const std::vector<Path>& sockets, const std::string& line,
                                                    std::chrono::milliseconds limit) {
  std::vector<Fd> asked;
  for (const auto& path : sockets) {
    try {
      auto socket = socket_at(path, ::connect);
      write_all(socket, line + '\n');
      asked.push_back(std::move(socket));
    } catch (const std::system_error&) {
      asked.emplace_back();  // left by a gateway that was killed
    }
  }
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::vector<std::optional<std::string>> answers;
  for (const auto& socket : asked) {
    // The NUL that ends an answer shows that its gateway did not die half way through.
    auto answer = socket ? read_answer(socket, deadline) : std::string{};
    if (answer) answer->resize(answer->ends_with('\0') ? answer->size() - 1 : 0);
    answers.push_back(std::move(answer));
  }
  return answers;
}

}  // namespace os
