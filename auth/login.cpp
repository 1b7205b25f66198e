#include "auth/login.hpp"

#include <fmt/format.h>

#include <thread>

#include "protocol/compose.hpp"
#include "rpc/crypto.hpp"
#include "rpc/wall_clock.hpp"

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

// Longer than a request for a token can take. It is how long a replica that is killed holds up the others.
constexpr std::string_view lock_milliseconds = "30000";
constexpr std::chrono::milliseconds time_between_tries{50};

// Arguments: when the login was obtained, and the login, or nothing.
constexpr std::string_view exchange_script = R"(
  if ARGV[2] ~= '' and tonumber(ARGV[1]) > tonumber(redis.call('HGET', key, 'obtained_at') or -1) then
    redis.call('HSET', key, 'obtained_at', ARGV[1], 'login', ARGV[2])
  end
  return redis.call('HGET', key, 'login'))";
constexpr std::string_view write_script = "redis.call('HSET', key, 'obtained_at', ARGV[1], 'login', ARGV[2])";
constexpr std::string_view lock_script =
    "return redis.call('SET', key, ARGV[1], 'NX', 'PX', ARGV[2]) and 1 or 0";
constexpr std::string_view unlock_script =
    "if redis.call('GET', key) == ARGV[1] then redis.call('DEL', key) end";

std::string identity_of(const Account& account) {
  return fmt::format("{}{}\n{}", account.url.origin(), account.url.target, account.user);
}

os::Path file_of(const Account& account, std::string_view kind) {
  const auto digest = rpc::to_hex(rpc::sha256(identity_of(account)));
  return logins_folder() / fmt::format("{}-{}.{}", account.server, digest.substr(0, 32), kind);
}

Login read_from_file(const Account& account) {
  const auto file = file_of(account, "json");
  std::error_code unreachable;
  if (!std::filesystem::exists(file, unreachable)) return {};
  if (auto login = Login::from_text(os::read_file(file))) return *login;
  throw std::runtime_error{fmt::format("{} is not a login of version {}. Remove it, and log in again",
                                       file.string(), format_version)};
}

bool ask_about_lock(const Account& account, std::string_view script, const std::string& holder) {
  const auto ask = [&](store::Cluster& cluster, const store::OnReply& on_reply) {
    cluster.run(script, login_key(cluster, account) + ":lock", {holder, std::string{lock_milliseconds}},
                on_reply);
  };
  return store::ask_cluster(*account.cluster, ask).integer == 1;
}

}  // namespace

std::int64_t Login::refresh_at() const {
  constexpr std::int64_t longest_lead = 300;
  return expires_at == 0 ? 0 : expires_at - std::min(longest_lead, (expires_at - obtained_at) / 4);
}

os::Path logins_folder() { return os::state_folder() / "logins"; }

std::string Login::text() const {
  auto members = fmt::format(R"("version":{},"obtained_at":{},"expires_at":{})", format_version, obtained_at,
                             expires_at);
  for (const auto& [key, member] : texts)
    protocol::add_item(members, fmt::format(R"("{}":{})", key, protocol::quote(this->*member)));
  return '{' + members + '}';
}

std::optional<Login> Login::from_text(std::string_view text) {
  const auto stored = protocol::Json::parse(text).members();
  if (find(stored, "version").value.integer() != format_version) return std::nullopt;
  Login login;
  for (const auto& [key, member] : texts) login.*member = find(stored, key).value.string();
  login.obtained_at = find(stored, "obtained_at").value.integer().value_or(0);
  login.expires_at = find(stored, "expires_at").value.integer().value_or(0);
  return login;
}

std::string login_key(const store::Cluster& cluster, const Account& account) {
  return cluster.key("login", account.server + '\n' + identity_of(account));
}

void exchange_login(store::Cluster& cluster, const Account& account, const Login& known,
                    std::function<void(Login)> on_login) {
  const auto key = login_key(cluster, account);
  const auto own = known.obtained_at != 0 ? known : read_from_file(account);
  const auto sealed = own.obtained_at != 0 ? cluster.sealer.seal(own.text(), key) : "";
  cluster.run(exchange_script, key, {std::to_string(own.obtained_at), sealed},
              [&sealer = cluster.sealer, key, on_login = std::move(on_login)](const store::Reply* reply) {
                if (reply != nullptr)
                  on_login(Login::from_text(sealer.open(reply->text, key).value_or("")).value_or(Login{}));
              });
}

Login read_login(const Account& account, const Login& known) {
  if (!account.cluster) return read_from_file(account);
  Login latest;
  store::ask_cluster(*account.cluster, [&](store::Cluster& cluster, const store::OnReply& done) {
    exchange_login(cluster, account, known, [&latest, done](Login login) {
      latest = std::move(login);
      const store::Reply nothing;
      done(&nothing);
    });
  });
  return latest;
}

LockedLogin::LockedLogin(const Account& account) : account_{account} {
  if (account.cluster) {
    holder_ = rpc::unguessable_id();
    while (!ask_about_lock(account, lock_script, holder_)) std::this_thread::sleep_for(time_between_tries);
    return;
  }
  os::make_private_folders(logins_folder());
  const auto file = file_of(account, "lock");
  if (!std::filesystem::exists(file)) os::try_lock(file);
  lock_ = os::wait_for_lock(file);
}

LockedLogin::~LockedLogin() {
  try {
    if (account_.cluster) ask_about_lock(account_, unlock_script, holder_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the lock lapses by itself
  }
}

void LockedLogin::write(const Login& login) const {
  if (!account_.cluster) {
    os::replace_file(file_of(account_, "json"), canonical(protocol::Json{login.text()}) + '\n');
    return;
  }
  store::ask_cluster(*account_.cluster, [&](store::Cluster& cluster, const store::OnReply& on_told) {
    const auto key = login_key(cluster, account_);
    cluster.run(write_script, key,
                {std::to_string(login.obtained_at), cluster.sealer.seal(login.text(), key)});
    cluster.tell(key, {}, on_told);
  });
}

void LockedLogin::remove() const {
  // An absent key would be taken for one that Redis has lost.
  if (account_.cluster) write({.obtained_at = rpc::seconds_since_1970()});
  std::filesystem::remove(file_of(account_, "json"));
}

}  // namespace auth
