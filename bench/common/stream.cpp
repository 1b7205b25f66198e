#include "common/stream.hpp"

#include <openssl/ssl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace bench {

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), what};
  return result;
}

sockaddr_in loopback(std::uint16_t port) {
  return {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
}

Stream::~Stream() {
  SSL_free(tls_);
  close(in_);
  if (out_ != in_) close(out_);
}

void Stream::flush() {
  while (sent_ < queued_.size()) {
    const auto rest = std::string_view{queued_}.substr(sent_);
    const auto count = tls_ ? SSL_write(tls_, rest.data(), static_cast<int>(rest.size()))
                            : ::write(out_, rest.data(), rest.size());
    if (count <= 0) return;  // The peer is behind, or gone, which the next read reports.
    sent_ += count;
  }
  queued_.clear();
  sent_ = 0;
}

std::optional<std::string_view> Stream::read() {
  // Larger than a TLS record, so OpenSSL keeps back nothing that poll would miss.
  static std::array<char, 256 * 1024> buffer;
  const auto count =
      tls_ ? SSL_read(tls_, buffer.data(), buffer.size()) : ::read(in_, buffer.data(), buffer.size());
  if (count > 0) return std::string_view{buffer.data(), static_cast<std::size_t>(count)};
  const bool open = count < 0 && (tls_ ? SSL_get_error(tls_, -1) == SSL_ERROR_WANT_READ : errno == EAGAIN);
  return open ? std::optional{std::string_view{}} : std::nullopt;
}

bool Stream::wait(const std::vector<Stream*>& streams, std::chrono::milliseconds timeout) {
  std::vector<pollfd> watched;
  watched.reserve(2 * streams.size());
  for (auto* stream : streams) watched.push_back({stream->in_, POLLIN, 0});
  for (auto* stream : streams) {
    stream->flush();
    if (!stream->queued_.empty()) watched.push_back({stream->out_, POLLOUT, 0});
  }
  const int ready = checked(poll(watched.data(), watched.size(), static_cast<int>(timeout.count())), "poll");
  for (std::size_t i = 0; i < streams.size(); ++i) streams[i]->readable_ = watched[i].revents != 0;
  return ready > 0;
}

}  // namespace bench
