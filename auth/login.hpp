// What is stored of one account: an owner-only file, named for the server, its URL and the user, or
// in a cluster a sealed key in Redis.
#pragma once

#include "auth/settings.hpp"
#include "os/files.hpp"
#include "store/cluster.hpp"

namespace auth {

struct Login {
  // The tokens go to this issuer's endpoints alone, whatever the server says later.
  std::string issuer{};
  std::string token_endpoint{};
  std::string revocation_endpoint{};

  std::string client_id{};
  std::string client_secret{};
  std::string client_auth{};  // as token_endpoint_auth_method
  std::string redirect_uri{};

  std::string resource{};
  std::string scope{};
  std::string wanted_scope{};  // that a server has asked for since, and the next login adds
  std::string access_token{};
  std::string refresh_token{};
  std::int64_t obtained_at = 0;  // seconds since 1970
  std::int64_t expires_at = 0;   // 0 if it was not said

  // When the token is best replaced. 0 if never.
  std::int64_t refresh_at() const;

  std::string text() const;
  // Nothing if it is not of this version.
  static std::optional<Login> from_text(std::string_view text);
};

os::Path logins_folder();
// An empty one if there is none. Throws std::runtime_error if there is one that cannot be read. In a cluster
// it blocks, and does what exchange_login() does.
Login read_login(const Account& account, const Login& known = {});

// Stores what is `known`, or what is in this machine's file, if Redis has no later login: it may have lost
// it, or have been down when it was made. Gives the latest, unless Redis is down.
void exchange_login(store::Cluster& cluster, const Account& account, const Login& known,
                    std::function<void(Login)> on_login);
// The key of the login in Redis, and the topic of the news that it has changed.
std::string login_key(const store::Cluster& cluster, const Account& account);

// Held while a login is read, renewed and written, so that of all the threads and gateways that want to,
// only one spends a refresh token. It blocks, and throws std::runtime_error.
class LockedLogin {
 public:
  explicit LockedLogin(const Account& account);
  ~LockedLogin();

  void write(const Login& login) const;
  void remove() const;

 private:
  const Account& account_;
  os::Fd lock_;
  std::string holder_;  // of the lock in Redis
};

}  // namespace auth
