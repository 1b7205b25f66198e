// How bytes cross a descriptor that never blocks: as they are, or through TLS.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace rpc {

struct Transfer {
  enum class Next { wait_readable, wait_writable, go_on, ended };

  std::size_t count = 0;
  Next next = Next::go_on;
  std::string error{};  // why it ended; empty at a clean end of input
};

class Channel {
 public:
  virtual ~Channel() = default;
  virtual Transfer read(int descriptor, std::span<char> into) = 0;
  virtual Transfer write(int descriptor, std::string_view bytes) = 0;
  virtual void end_output(int descriptor) = 0;
};

}  // namespace rpc
