#include "rpc/tls.hpp"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include <stdexcept>

namespace rpc {
namespace {

using Next = Transfer::Next;

std::string take_error() {
  const auto code = ERR_peek_error();
  ERR_clear_error();
  if (code == 0 || ERR_SYSTEM_ERROR(code))
    return std::generic_category().message(code == 0 ? errno : ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

void require(int status, std::string_view what, const std::filesystem::path& file) {
  if (status != 1)
    throw std::runtime_error{fmt::format("cannot use {} as {}: {}", file.string(), what, take_error())};
}

// The handshake happens inside the first reads and writes.
class TlsChannel final : public Channel {
 public:
  TlsChannel(SSL_CTX* context, int socket) : ssl_{SSL_new(context), SSL_free} {
    if (!ssl_ || SSL_set_fd(ssl_.get(), socket) != 1) throw std::bad_alloc{};
  }

  SSL* ssl() const { return ssl_.get(); }

  Transfer read(int /*descriptor*/, std::span<char> into) override {
    std::size_t total = 0;
    do {
      std::size_t count = 0;
      if (SSL_read_ex(ssl(), into.data() + total, into.size() - total, &count) != 1) return stopped(total);
      total += count;
    } while (total < into.size() && SSL_has_pending(ssl()) == 1);
    // What OpenSSL has read ahead will not wake the loop.
    return {total, total < into.size() ? Next::wait_readable : Next::go_on};
  }

  Transfer write(int /*descriptor*/, std::string_view bytes) override {
    std::size_t total = 0;
    while (total < bytes.size()) {
      std::size_t count = 0;
      if (SSL_write_ex(ssl(), bytes.data() + total, bytes.size() - total, &count) != 1) return stopped(total);
      total += count;
    }
    return {total, Next::wait_writable};
  }

  void end_output(int descriptor) override {
    SSL_shutdown(ssl());
    ERR_clear_error();
    ::shutdown(descriptor, SHUT_WR);
  }

 private:
  Transfer stopped(std::size_t total) const {
    switch (SSL_get_error(ssl(), 0)) {
      case SSL_ERROR_WANT_READ: return {total, Next::wait_readable};
      case SSL_ERROR_WANT_WRITE: return {total, Next::wait_writable};
      case SSL_ERROR_ZERO_RETURN: return {total, Next::ended};
      default: break;
    }
    const bool is_not_tls = ERR_GET_REASON(ERR_peek_error()) == SSL_R_WRONG_VERSION_NUMBER;
    auto error = "TLS: " + take_error();
    if (is_not_tls) error = "it does not speak TLS. Try http:// in its url";
    if (const auto verdict = SSL_get_verify_result(ssl()); verdict != X509_V_OK) {
      error = fmt::format("its certificate is not trusted: {}. If a private authority signed it, set ca_file",
                          X509_verify_cert_error_string(verdict));
    }
    return {total, Next::ended, error};
  }

  std::unique_ptr<SSL, decltype(&SSL_free)> ssl_;
};

}  // namespace

Tls::Tls() : context_{SSL_CTX_new(TLS_method()), SSL_CTX_free} {
  if (!context_) throw std::runtime_error{"cannot start TLS: " + take_error()};
  SSL_CTX_set_min_proto_version(context_.get(), TLS1_2_VERSION);
  // HTTP frames its own messages, so a missing close_notify hides no truncation.
  SSL_CTX_set_options(context_.get(), SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                       SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_read_ahead(context_.get(), 1);
}

Tls Tls::for_server(const std::filesystem::path& certificate_chain, const std::filesystem::path& key) {
  Tls tls;
  auto* context = tls.context_.get();
  require(SSL_CTX_use_certificate_chain_file(context, certificate_chain.c_str()), "a PEM certificate",
          certificate_chain);
  require(SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM), "the certificate's PEM key",
          key);
  require(SSL_CTX_check_private_key(context), "the certificate's PEM key", key);
  return tls;
}

Tls Tls::for_client(const std::filesystem::path& ca_file) {
  Tls tls;
  auto* context = tls.context_.get();
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_default_verify_paths(context);
  if (!ca_file.empty()) require(SSL_CTX_load_verify_file(context, ca_file.c_str()), "ca_file", ca_file);
  return tls;
}

std::unique_ptr<Channel> Tls::accept(int socket) const {
  auto channel = std::make_unique<TlsChannel>(context_.get(), socket);
  SSL_set_accept_state(channel->ssl());
  return channel;
}

std::unique_ptr<Channel> Tls::connect(int socket, const Address& server) const {
  auto channel = std::make_unique<TlsChannel>(context_.get(), socket);
  SSL_set_connect_state(channel->ssl());
  SSL_set_hostflags(channel->ssl(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (SSL_set1_host(channel->ssl(), server.host.c_str()) != 1) throw std::bad_alloc{};
  if (!server.is_numeric()) SSL_set_tlsext_host_name(channel->ssl(), server.host.c_str());
  return channel;
}

}  // namespace rpc
