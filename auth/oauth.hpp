// The gateway as an OAuth client. All of this blocks, and throws std::runtime_error, whose text holds no
// token.
#pragma once

#include <map>

#include "auth/discovery.hpp"
#include "auth/login.hpp"

namespace auth {

using Parameters = std::map<std::string, std::string>;

// A login for which a person has been sent to `url`, and has yet to come back.
struct Authorization {
  Authorization() = default;
  // Builds the URL, with PKCE. `login` names the client, the scope and the resource.
  Authorization(const Courier& courier, const Provider& provider, Login login, Parameters more = {});

  // Takes the parameters that the person came back with, and returns the token endpoint's JSON.
  std::string redeem(const Courier& courier, const Parameters& reply) const;

  std::string url;
  std::string state;
  std::string verifier;
  bool needs_issuer = false;
  Login login;
};

// The way of proving a client to this provider.
std::string client_auth_for(const Provider& provider, bool has_secret);

Authorization begin_login(const Account& account, const std::string& redirect_uri);
void finish_login(const Account& account, const Authorization& authorization, const Parameters& reply);

// What stands in the way of a login, found without making one. Empty if nothing.
std::string obstacle_to_login(const Account& account);

// Replaces the token of `spent`, unless another thread or gateway has. The result has no access token if only
// a new login can bring one. A fault of the network or the provider throws, and discards nothing.
Login renew(const Account& account, const Login& spent, const std::optional<Challenge>& challenge);
void note_wanted_scope(const Account& account, const std::string& scope);

// Forgets the login even if it cannot be revoked, and then returns why not.
std::string log_out(const Account& account);

}  // namespace auth
