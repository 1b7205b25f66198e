// The gateway as a resource server: who an access token of the [auth] issuer is, and what it may use.
#pragma once

#include <unordered_map>

#include "auth/jwt.hpp"
#include "auth/settings.hpp"
#include "rpc/loop.hpp"

namespace auth {

// What a caller has proved.
struct Grant {
  std::string client{};
  std::vector<std::string> profiles{};  // of which it has the union; with none, it has everything
  rpc::TimePoint expires = rpc::never;
};

struct Verdict {
  enum class Kind : std::uint8_t { granted, invalid, no_rights, keys_awaited, keys_unavailable };

  Kind kind;
  Grant grant{};
  std::string_view why{};
};

// A subject is unique only for its issuer, and no name under [clients] can have this form.
std::string client_name(const IssuerSettings& settings, protocol::Json claims);

class Issuer {
 public:
  using OnError = std::function<void(const std::string&)>;

  // Keys are fetched off the loop: at once, when a token names an unknown one, and every ten minutes of use.
  Issuer(rpc::Loop& loop, IssuerSettings settings, OnError on_error);

  const IssuerSettings& settings() const { return settings_; }

  // After `keys_awaited`, ask again when await_keys() says so, with `has_waited`.
  Verdict check(std::string_view token, bool has_waited);
  void await_keys(rpc::Task then) { waiting_.push_back(std::move(then)); }

 private:
  void fetch_keys();
  Verdict judge(protocol::Json claims) const;

  rpc::Loop& loop_;
  IssuerSettings settings_;
  OnError on_error_;
  KeySet keys_;
  std::string keys_text_;
  bool is_reachable_ = false;
  rpc::TimePoint fetched_at_;
  bool is_fetching_ = false;
  rpc::Timer next_fetch_;
  std::vector<rpc::Task> waiting_;
  std::unordered_map<std::string, Verdict> verified_;  // by the token's digest
  rpc::Guard guard_;
};

// The issuer's JWKS. It blocks, and throws std::runtime_error.
std::string fetch_key_set(const IssuerSettings& settings);

}  // namespace auth
