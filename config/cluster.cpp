#include "config/cluster.hpp"

namespace config {

store::ClusterSettings read_cluster(Table table, Variables& variables) {
  // Clients hold what is sealed, and could try short secrets on it at leisure.
  constexpr std::size_t shortest_secret = 16;

  const auto text = variables.string(table, "redis", Variables::Secrecy::open).value_or("");
  const auto secret = variables.string(table, "secret", Variables::Secrecy::whole).value_or("");
  const auto ca_file = variables.path(table, "ca_file");
  variables.refuse_problem(table);
  table.refuse_unknown_keys();

  const auto url = rpc::Url::parse(text, {"redis", "rediss", 6379, 6379});
  if (!url || url->target.find_first_not_of("0123456789", 1) != std::string::npos) {
    table.fail(
        table.has("redis") ? "redis" : "",
        R"(needs Redis's URL, as in redis = "redis://USER:PASSWORD@HOST:6379/0", or rediss:// for TLS. )"
        "Only the host is needed, and a password must be percent-encoded");
  }
  if (secret.size() < shortest_secret) {
    table.fail(table.has("secret") ? "secret" : "",
               "needs a secret of 16 characters or more, the same on every replica. To make one, run: "
               "openssl rand -hex 32");
  }
  const auto colon = url->credentials.find(':');
  store::ClusterSettings settings{url->address,
                                  url->tls,
                                  url->credentials.substr(0, colon),
                                  url->credentials.substr(colon + 1),
                                  url->target == "/0" ? "" : url->target.substr(1),
                                  ca_file.value_or(""),
                                  secret};
  // redis-cli takes a lone word before the @ for the password.
  if (settings.password.empty()) settings.password = std::exchange(settings.user, {});
  variables.keep_secret(settings.password);
  return settings;
}

}  // namespace config
