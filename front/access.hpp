// Who may use the HTTP front: which Host and Origin a request may name, and whose token it carries.
#pragma once

#include "auth/tokens.hpp"
#include "config/config.hpp"
#include "rpc/http_reader.hpp"

namespace front {

class Access {
 public:
  // Throws config::Error if the front would be open to more than this machine.
  Access(const config::Config& config, const rpc::Address& address);

  // A web page can have a browser send requests here, under its own Origin or, by rebinding its name
  // to this machine, its own Host.
  bool allows_host(std::string_view host) const;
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
