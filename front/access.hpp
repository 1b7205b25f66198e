// Who may use the HTTP front: which Host and Origin a request may name, and whose token it carries.
#pragma once

#include "auth/issuer.hpp"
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
  // With `must_be_guarded`, a config without clients or an issuer lets nobody in. Without it, that lets
  // everybody in, and throws config::Error if everybody is more than this machine. The keys that a
  // `former` one has fetched are kept.
  Access(rpc::Loop& loop, const config::Config& config, const rpc::Address& address, bool must_be_guarded,
         const Access* former);

  bool is_guarded() const { return needs_token_; }
  bool allows_host(std::string_view host) const { return is_allowed_host(host, hosts_, is_loopback_); }
  bool allows_origin(std::string_view origin, std::uint16_t own_port) const;

  // As Issuer::check(). A client of the config has its profile there, and none in the grant.
  auth::Verdict check(std::string_view authorization, bool has_waited) const;
  void await_keys(rpc::Task then) const { issuer_->await_keys(std::move(then)); }

 private:
  std::vector<std::string> hosts_;
  std::vector<rpc::Url> origins_;
  bool is_loopback_;
  bool needs_token_;
  auth::Tokens tokens_;
  std::shared_ptr<auth::Issuer> issuer_;
};

}  // namespace front
