#include "gateway/gateway.hpp"

#include <fmt/format.h>

#include "metrics/log.hpp"
#include "rpc/crypto.hpp"

namespace gateway {
namespace {

using config::Isolation;
using upstream::Instance;

bool is_shared(const upstream::Server& server) {
  return server.settings.isolation == Isolation::shared && !server.settings.is_for_each_user();
}

std::string ancestors_with(const os::Path& config_file) {
  std::error_code ignored;
  const auto own = std::filesystem::weakly_canonical(config_file, ignored).string() + '\n';
  const auto above = os::variable(config::ancestors_variable).value_or("\n");
  if (above.find('\n' + own) != std::string::npos) {
    throw config::Error{
        fmt::format("This gateway would start itself without end: one above it runs {} too. "
                    "Remove the gateway from its own servers.",
                    config_file.string())};
  }
  return above + own;
}

}  // namespace

Gateway::Gateway(rpc::Loop& loop, config::Config config, const std::optional<std::string>& profile)
    : run_{fmt::format("{:08x}", rpc::random_between(0, 0xFFFF'FFFF))},
      profile_{profile},
      metrics_{loop},
      context_{loop, metrics_, config},
      sealer_{config.cluster ? config.cluster->secret : ""} {
  context_.ancestors = ancestors_with(config.file);
  reload(std::move(config));
}

Gateway::~Gateway() {
  for (auto& [name, client] : clients_) client->instances.clear();
}

void Gateway::reload(config::Config config) {
  if (profile_ && config.profile(*profile_) == nullptr) {
    throw config::Error{
        fmt::format("{} has no [profiles.{}], which --profile asks for.", config.file.string(), *profile_)};
  }
  if (config_ && config.cluster != config_->cluster)
    throw config::Error{"[cluster] can change only by a restart."};
  logging::hide(config.secrets);
  if (!config.audit || !audit_ || config.audit->file != config_->audit->file) {
    audit_.reset();
    if (config.audit) audit_ = std::make_unique<metrics::Audit>(config.audit->file, run_);
  }
  if (!tracer_ || tracer_->settings() != config.tracing) {
    tracer_ = config.tracing ? std::make_unique<metrics::Tracer>(loop(), *config.tracing, metrics_) : nullptr;
  }
  context_.limits = config.limits;
  config_ = std::make_shared<const config::Config>(std::move(config));

  std::set<const upstream::Server*> gone;
  std::erase_if(servers_, [&](const auto& entry) {
    const auto* connection = connection_for(entry.first);
    return (connection == nullptr || *connection != entry.second->settings) &&
           gone.insert(entry.second.get()).second;
  });
  const auto is_gone = [&](const Instances::value_type& entry) { return gone.contains(entry.first); };
  std::erase_if(shared_, is_gone);
  for (auto& [name, client] : clients_) std::erase_if(client->instances, is_gone);
  setups_.clear();
  catalogues_.clear();
  reported_.clear();
  overview_.reset();
  setup_for(*client(""));  // so that every server shows in the metrics
  for (const auto& [name, client] : clients_) {
    for (auto* session : client->sessions) session->reseat();
  }
  // From the loop, so that the instances that have just been let go make room first.
  if (is_eager_) loop().post(guard_([this] { start_eagerly(); }));
}

const config::Connection* Gateway::connection_for(const ServerKey& key) const {
  const auto server = std::ranges::find(config_->servers, key.first, &config::Server::name);
  if (server == config_->servers.end()) return nullptr;
  if (key.second.empty()) return &server->connection;
  const auto* client = config_->client(key.second);
  if (client != nullptr && client->connections.contains(key.first)) return &client->connections.at(key.first);
  return server->connection.is_for_each_user() ? &server->connection : nullptr;
}

SetupPtr Gateway::setup_for(const Client& client, std::vector<std::string> profiles) {
  const auto* named = config_->client(client.name);
  if (named != nullptr && named->profile) profiles = {*named->profile};
  if (client.name.empty() && profile_) profiles = {*profile_};
  auto setup = std::make_shared<Setup>(config_);
  for (const auto& name : profiles) setup->profiles.push_back(config_->profile(name));

  // A reload has removed the client or its profile, and its sessions are about to be closed.
  const bool is_known = client.name.empty() || named != nullptr ||
                        (config_->auth && client.name.ends_with('@' + config_->auth->issuer));
  const bool is_gone = std::erase(setup->profiles, nullptr) > 0 || !is_known;
  combine_profiles(*setup, !client.name.empty());
  if (is_gone) return setup;

  const auto key_for = [&](const config::Server& rules) {
    const bool is_own =
        rules.connection.is_for_each_user() || (named != nullptr && named->connections.contains(rules.name));
    return ServerKey{rules.name, is_own ? client.name : ""};
  };
  const bool has_own = std::ranges::any_of(
      config_->servers, [&](const config::Server& rules) { return !key_for(rules).second.empty(); });
  auto& shared = setups_[{setup->profiles, client.name.empty(), has_own ? client.name : ""}];
  if (shared) return shared;
  for (const auto& rules : config_->servers) {
    const auto is_reached = [&](const config::Profile* profile) { return reaches(*profile, rules.name); };
    if (!setup->profiles.empty() && std::ranges::none_of(setup->profiles, is_reached)) continue;
    const auto key = key_for(rules);
    auto& server = servers_[key];
    if (!server)
      server = std::make_shared<upstream::Server>(context_, rules.name, *connection_for(key),
                                                  rules.connection.is_for_each_user() ? key.second : "");
    setup->seated.push_back(&rules);
    setup->servers.push_back(server);
  }
  return shared = setup;
}

void Gateway::start_eagerly() {
  is_eager_ = true;
  auto& anonymous = *client("");
  const auto setup = setup_for(anonymous);
  auto* sole = anonymous.sessions.empty() ? nullptr : *anonymous.sessions.begin();
  if (sole != nullptr && sole->kind() != Session::Kind::sole) sole = nullptr;
  for (Seat seat = 0; seat < setup->servers.size(); ++seat) {
    const auto& settings = setup->servers[seat]->settings;
    std::shared_ptr<Instance> instance;
    if (sole != nullptr) {
      instance = sole->instance(seat);
    } else if (is_shared(*setup->servers[seat]) ||
               (settings.isolation == Isolation::client && !config().tells_clients_apart())) {
      instance = lasting_instance(anonymous, setup->servers[seat]);
    }
    if (instance && !settings.lazy && !instance->has_run()) instance->start();
  }
}

ClientPtr Gateway::client(const std::string& name) {
  if (const auto known = clients_.find(name); known != clients_.end()) return known->second;
  if (clients_.size() >= clients_before_pruning_) forget_unused_clients();
  const auto& client = clients_[name] = std::make_shared<Client>(name);
  if (auto* shared = cluster()) client->leases.emplace(*shared, name);
  return client;
}

// An issuer may bring new people without end.
void Gateway::forget_unused_clients() {
  const auto now = rpc::Clock::now();
  const auto is_stopped = [](const Instances::value_type& entry) {
    return entry.second->state() == metrics::State::stopped;
  };
  std::erase_if(clients_, [&](const auto& entry) {
    const auto& [name, client] = entry;
    return client.use_count() == 1 && !name.empty() && client->allowance.is_full(now) &&
           std::ranges::all_of(client->instances, is_stopped);
  });
  const auto is_forgotten = [&](const std::string& client) {
    return !client.empty() && !clients_.contains(client);
  };
  std::erase_if(setups_, [&](const auto& entry) { return is_forgotten(std::get<std::string>(entry.first)); });
  std::erase_if(servers_, [&](const auto& entry) {
    return is_forgotten(entry.first.second) && !shared_.contains(entry.second.get());
  });
  clients_before_pruning_ = std::max(usual_clients, 2 * clients_.size());
}

void Gateway::note_refusal(const Client& client, const protocol::Remnant& remnant) {
  const auto* rule = remnant.flaw == protocol::Flaw::ambiguous ? "ambiguous message" : "unreadable message";
  metrics_.count_refusal("", rule);
  if (audit_) audit_->write({.call = next_call_number(), .client = client.name, .rule = rule});
}

void Gateway::note_wrong_token(std::string_view rule) {
  static const config::Rate rate{10, std::chrono::seconds{1}, {}, {}};
  metrics_.count_refusal("", rule);
  const std::array limit{Allowance::Limit{&rate, {}}};
  if (!audit_ || strangers_.wait_for(limit, rpc::Clock::now())) return;
  strangers_.count(limit);
  audit_->write({.call = next_call_number(), .rule = rule});
}

CataloguePtr Gateway::overview() {
  const auto setup = setup_for(*client(""));
  std::vector<upstream::ListingPtr> listings;
  for (const auto& server : setup->servers)
    listings.push_back(server->latest_listing ? server->latest_listing : server->likely_listing());
  return overview_ = catalogue_for(setup, std::move(listings));
}

upstream::OwnerId Gateway::add(Session& session) {
  session.client().sessions.insert(&session);
  ++metrics_.sessions;
  return ++last_session_;
}

void Gateway::remove(Session& session) {
  session.client().sessions.erase(&session);
  --metrics_.sessions;
}

void Gateway::count_call(int change) {
  calls_ += change;
  if (calls_ == 0 && on_no_calls_) loop().post(std::exchange(on_no_calls_, nullptr));
}

void Gateway::when_no_calls(rpc::Task task) {
  on_no_calls_ = std::move(task);
  count_call(0);
}

void Gateway::stop(rpc::Task on_stopped) {
  context_.stop_all();
  context_.when_all_gone(std::move(on_stopped));
}

bool Gateway::is_own(const Session& session, const upstream::Server& server) {
  return session.kind() == Session::Kind::sole ||
         (session.kind() == Session::Kind::named && server.settings.isolation == Isolation::session);
}

bool Gateway::has_instance_for(const Session& session, Seat seat) const {
  const auto& server = *session.setup().servers[seat];
  if (is_own(session, server)) return session.kind() == Session::Kind::sole;
  return is_shared(server) || session.client().instances.contains(&server);
}

std::shared_ptr<Instance> Gateway::instance_for(const Session& session, Seat seat) {
  const auto& server = session.setup().servers[seat];
  return is_own(session, *server) ? Instance::make(server, {Isolation::session, session.name()})
                                  : lasting_instance(session.client(), server);
}

std::shared_ptr<Instance> Gateway::lasting_instance(Client& client,
                                                    const std::shared_ptr<upstream::Server>& server) {
  auto& instance = (is_shared(*server) ? shared_ : client.instances)[server.get()];
  if (instance) return instance;
  if (is_shared(*server)) return instance = Instance::make(server, {Isolation::shared, ""});

  // One that the gateway starts by itself stays. One that a client brought about goes some time after that
  // client.
  const bool stays = client.name.empty() && server->settings.isolation == Isolation::client;
  instance = Instance::make(server, {Isolation::client, client.name,
                                     stays ? std::nullopt : std::optional{config().http.session_idle}});
  for (auto* session : client.sessions) {
    const auto seat = session->seat_of(server->name);
    if (seat && session->setup().servers[*seat] == server && !is_own(*session, *server))
      session->attach(*seat, instance);
  }
  return instance;
}

CataloguePtr Gateway::catalogue_for(const SetupPtr& setup, std::vector<upstream::ListingPtr> listings) {
  CatalogueKey key{setup.get(), listings.size()};
  std::ranges::transform(listings, key.second.begin(), [](const auto& listing) { return listing.get(); });
  if (const auto found = catalogues_.find(key); found != catalogues_.end() && !found->second.expired()) {
    return found->second.lock();
  }
  std::erase_if(catalogues_, [](const auto& entry) { return entry.second.expired(); });
  const auto started = rpc::Clock::now();
  auto catalogue = std::make_shared<const Catalogue>(setup, std::move(listings));
  catalogues_[key] = catalogue;

  // A misspelt `deny` leaves a tool open, and a misspelt `allow` hides one.
  constexpr std::size_t most_reported = 1000;
  for (const auto& sentence : catalogue->idle_rules()) {
    if (reported_.size() < most_reported && reported_.insert(sentence).second)
      logging::warning("{}", sentence);
  }
  constexpr int share_of_time = 20;
  next_catalogue_at_ = started + (rpc::Clock::now() - started) * share_of_time;
  return catalogue;
}

}  // namespace gateway
