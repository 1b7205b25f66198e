#include "auth/login.hpp"

#include <fmt/format.h>

#include "protocol/compose.hpp"
#include "rpc/crypto.hpp"

namespace auth {
namespace {

constexpr int format_version = 1;

const std::array<std::pair<std::string_view, std::string Login::*>, 12> texts{{
    {"issuer", &Login::issuer},
    {"token_endpoint", &Login::token_endpoint},
    {"revocation_endpoint", &Login::revocation_endpoint},
    {"client_id", &Login::client_id},
    {"client_secret", &Login::client_secret},
    {"client_auth", &Login::client_auth},
    {"redirect_uri", &Login::redirect_uri},
    {"resource", &Login::resource},
    {"scope", &Login::scope},
    {"wanted_scope", &Login::wanted_scope},
    {"access_token", &Login::access_token},
    {"refresh_token", &Login::refresh_token},
}};

os::Path file_of(const Account& account, std::string_view kind) {
  const auto digest =
      rpc::sha256(fmt::format("{}{}\n{}", account.url.origin(), account.url.target, account.user));
  return logins_folder() / fmt::format("{}-{}.{}", account.server, rpc::to_hex(digest).substr(0, 32), kind);
}

}  // namespace

std::int64_t Login::refresh_at() const {
  constexpr std::int64_t longest_lead = 300;
  return expires_at == 0 ? 0 : expires_at - std::min(longest_lead, (expires_at - obtained_at) / 4);
}

std::int64_t seconds_since_1970() {
  return std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now().time_since_epoch())
      .count();
}

os::Path logins_folder() { return os::state_folder() / "logins"; }

Login read_login(const Account& account) {
  const auto file = file_of(account, "json");
  std::error_code unreachable;
  if (!std::filesystem::exists(file, unreachable)) return {};
  const auto text = os::read_file(file);
  const auto stored = protocol::Json::parse(text).members();
  if (find(stored, "version").value.integer() != format_version) {
    throw std::runtime_error{fmt::format("{} is not a login of version {}. Remove it, and log in again",
                                         file.string(), format_version)};
  }
  Login login;
  for (const auto& [key, member] : texts) login.*member = find(stored, key).value.string();
  login.obtained_at = find(stored, "obtained_at").value.integer().value_or(0);
  login.expires_at = find(stored, "expires_at").value.integer().value_or(0);
  return login;
}

LockedLogin::LockedLogin(const Account& account) : account_{account} {
  os::make_private_folders(logins_folder());
  const auto file = file_of(account, "lock");
  if (!std::filesystem::exists(file)) os::try_lock(file);
  lock_ = os::wait_for_lock(file);
}

void LockedLogin::write(const Login& login) const {
  auto members = fmt::format(R"("version":{},"obtained_at":{},"expires_at":{})", format_version,
                             login.obtained_at, login.expires_at);
  for (const auto& [key, member] : texts)
    protocol::add_item(members, fmt::format(R"("{}":{})", key, protocol::quote(login.*member)));
  os::replace_file(file_of(account_, "json"), canonical(protocol::Json{'{' + members + '}'}) + '\n');
}

void LockedLogin::remove() const { std::filesystem::remove(file_of(account_, "json")); }

}  // namespace auth
