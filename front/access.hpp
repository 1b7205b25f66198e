// Who may use the HTTP front: which Host and Origin a request may name, and whose token it carries.
#pragma once

#include "auth/tokens.hpp"
#include "config/config.hpp"
#include "rpc/http_reader.hpp"

namespace front {

// A web page can have a browser send requests here, under its own Origin or, by rebinding its name to
// this machine, its own Host.
std::vector<std::string> allowed_hosts(const config::Config& config);
bool is_allowed_host(std::string_view host, const std::vector<std::string>& allowed, bool is_loopback);

// Whether the header has the token of a client without a profile, as a bearer token or a password.
bool is_operator(const config::Config& config, std::string_view authorization);

class Access {
 public:
  // With `must_be_guarded`, a config without clients lets nobody in. Without it, that lets everybody in,
  // and throws config::Error if everybody is more than this machine.
  Access(const config::Config& config, const rpc::Address& address, bool must_be_guarded);

  bool is_guarded() const { return needs_token_; }
  bool allows_host(std::string_view host) const { return is_allowed_host(host, hosts_, is_loopback_); }
  bool allows_origin(std::string_view origin, std::uint16_t own_port) const;

  // The client's name, which is empty where no tokens are set. Null if the request is not let in.
  const std::string* client_for(std::string_view authorization) const;

 private:
  std::vector<std::string> hosts_;
  std::vector<rpc::Url> origins_;
  bool is_loopback_;
  bool needs_token_;
  auth::Tokens tokens_;
};

}  // namespace front
