// TLS on OpenSSL, for both ends of a connection.
#pragma once

#include <filesystem>
#include <memory>

#include "rpc/channel.hpp"
#include "rpc/url.hpp"

struct ssl_ctx_st;

namespace rpc {

class Tls {
 public:
  // These throw std::runtime_error.
  static Tls for_server(const std::filesystem::path& certificate_chain, const std::filesystem::path& key);
  // Trusts the system's authorities, and those in `ca_file` if it is not empty.
  static Tls for_client(const std::filesystem::path& ca_file);

  std::unique_ptr<Channel> accept(int socket) const;
  std::unique_ptr<Channel> connect(int socket, const Address& server) const;

 private:
  Tls();

  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace rpc
