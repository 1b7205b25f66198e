#include "manage/clients.hpp"

#include "auth/tokens.hpp"

namespace manage {

Pass pass_for(const std::string& name, const std::optional<std::string>& profile,
              const config::Config& config, Draft& draft) {
  auto client = name;
  const auto file = [&] { return os::state_folder() / "clients" / (client + ".token"); };
  for (int number = 2; const auto* known = config.client(client); ++number) {
    const auto kept = read_if_there(file()).value_or("");
    if (known->token_sha256 == auth::digest_of(kept) && known->profile == profile) return {kept, file()};
    client = name + '-' + std::to_string(number);
  }
  const auto token = auth::make_token();
  Object table;
  table.set("token_sha256", quote(auth::digest_of(token))).set("profile", profile ? quote(*profile) : "");
  draft.open(config.file).set({"clients", client}, table.text());
  draft.put_secret(file(), token);
  return {token, file()};
}

}  // namespace manage
