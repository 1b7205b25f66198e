// Bytes over a socket or a pair of pipes, with or without TLS.
#pragma once

#include <netinet/in.h>
#include <openssl/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace bench {

// Passes on the result of a system call, or throws its errno.
int checked(int result, const char* what);

sockaddr_in loopback(std::uint16_t port);

// Owns its descriptors and its TLS state, and blocks only if the descriptors do.
class Stream {
 public:
  Stream(int in, int out, SSL* tls = nullptr) : in_{in}, out_{out}, tls_{tls} {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream();

  // Only queues, so that all that one turn of a loop has to say leaves in one write.
  void write(std::string_view bytes) { queued_ += bytes; }
  void flush();

  // What has arrived, valid until any stream is read again; nothing once the peer has closed.
  std::optional<std::string_view> read();

  // Flushes all the streams, then waits until one can be read or written. False if none can in time.
  static bool wait(const std::vector<Stream*>& streams, std::chrono::milliseconds timeout);
  bool readable() const { return readable_; }

 private:
  int in_;
  int out_;
  SSL* tls_;
  std::string queued_;
  std::size_t sent_ = 0;
  bool readable_ = false;
};

}  // namespace bench
