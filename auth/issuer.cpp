#include "auth/issuer.hpp"

#include <fmt/format.h>

#include "auth/attempt.hpp"
#include "auth/discovery.hpp"
#include "auth/login.hpp"
#include "rpc/crypto.hpp"
#include "rpc/wall_clock.hpp"

namespace auth {
namespace {

using namespace std::chrono_literals;
using protocol::Json;
using Kind = Verdict::Kind;

constexpr auto time_between_fetches = 2s;  // however many tokens name unknown keys
constexpr auto keys_lifetime = 10min;
constexpr std::size_t most_verified = 50'000;

// A claim's name may hold dots itself, as a URL does.
Json claim_at(Json claims, std::string_view path) {
  if (const auto whole = claims[path]) return whole;
  for (auto dot = path.find('.'); dot != std::string_view::npos; dot = path.find('.', dot + 1)) {
    const auto outer = claims[path.substr(0, dot)];
    if (outer.is_object()) return claim_at(outer, path.substr(dot + 1));
  }
  return {};
}

bool matches(Json claims, const IssuerSettings::Rule& rule) {
  const auto claim = claim_at(claims, rule.claim);
  const auto equals = [&](Json value) {
    return value.is_string() ? value.is(rule.value) : value && value.text() == rule.value;
  };
  if ((rule.claim == "scope" || rule.claim == "scp") && claim.is_string()) {
    return (' ' + claim.string() + ' ').find(' ' + rule.value + ' ') != std::string::npos;
  }
  return equals(claim) || std::ranges::any_of(claim.elements(), equals);
}

}  // namespace

std::string client_name(const IssuerSettings& settings, Json claims) {
  const auto subject = claim_at(claims, settings.subject_claim).string();
  return subject.empty() ? "" : fmt::format("{}@{}", subject, settings.issuer);
}

std::string fetch_key_set(const IssuerSettings& settings) {
  const Courier courier{rpc::Url::parse(settings.issuer).value(), settings.ca_file};
  auto text = courier.get(find_provider(courier, settings.issuer).text("jwks_uri"));
  if (!Json{text}["keys"].is_array()) throw std::runtime_error{"its jwks_uri has no keys"};
  return text;
}

Issuer::Issuer(rpc::Loop& loop, IssuerSettings settings, OnError on_error)
    : loop_{loop},
      settings_{std::move(settings)},
      on_error_{std::move(on_error)},
      next_fetch_{loop, [this] { fetch_keys(); }} {
  fetch_keys();
}

void Issuer::fetch_keys() {
  if (std::exchange(is_fetching_, true)) return;
  next_fetch_.cancel();
  attempt(
      loop_, [settings = settings_] { return fetch_key_set(settings); },
      guard_([this](const Attempt<std::string>& fetched) {
        is_fetching_ = false;
        fetched_at_ = rpc::Clock::now();
        // Through an outage the old keys go on serving.
        is_reachable_ = fetched.value.has_value();
        if (!is_reachable_) on_error_(fetched.error);
        if (is_reachable_ && std::exchange(keys_text_, *fetched.value) != *fetched.value) {
          keys_ = KeySet{Json{keys_text_}};
          verified_.clear();
        }
        for (const auto& then : std::exchange(waiting_, {})) then();
      }));
}

Verdict Issuer::check(std::string_view token, bool has_waited) {
  const auto now = rpc::Clock::now();
  if (now - fetched_at_ > keys_lifetime) fetch_keys();
  auto digest = rpc::sha256(token);
  if (const auto known = verified_.find(digest);
      known != verified_.end() && now < known->second.grant.expires)
    return known->second;

  const auto checked = keys_.check(token, {settings_.issuer, settings_.audience, rpc::seconds_since_1970()});
  if (checked.wants_other_keys && !has_waited) {
    if (!is_fetching_) next_fetch_.no_later_than(fetched_at_ + time_between_fetches);
    return {Kind::keys_awaited};
  }
  if (checked.wants_other_keys && !is_reachable_) return {Kind::keys_unavailable};
  if (checked.claims.empty()) return {Kind::invalid, {}, checked.refusal};

  if (verified_.size() >= most_verified) {
    std::erase_if(verified_, [&](const auto& entry) { return entry.second.grant.expires <= now; });
    if (verified_.size() >= most_verified / 2) verified_.clear();
  }
  return verified_.insert_or_assign(std::move(digest), judge(Json{checked.claims})).first->second;
}

Verdict Issuer::judge(Json claims) const {
  constexpr double a_year = 3.2e7;
  const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
  const std::chrono::duration<double> left{std::min(*claims["exp"].number() - now.count(), a_year)};
  Verdict verdict{
      Kind::granted,
      {client_name(settings_, claims), {}, rpc::Clock::now() + std::chrono::floor<rpc::Duration>(left)}};
  if (verdict.grant.client.empty()) return {Kind::invalid, verdict.grant, "it names no subject"};

  auto& profiles = verdict.grant.profiles;
  for (const auto& rule : settings_.rules) {
    if (!matches(claims, rule)) continue;
    if (!rule.profile) {
      profiles.clear();
      return verdict;
    }
    if (std::ranges::count(profiles, *rule.profile) == 0) profiles.push_back(*rule.profile);
  }
  std::ranges::sort(profiles);
  if (!settings_.rules.empty() && profiles.empty()) verdict.kind = Kind::no_rights;
  return verdict;
}

}  // namespace auth
