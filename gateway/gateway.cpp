#include "gateway/gateway.hpp"

#include <fmt/format.h>

#include "metrics/log.hpp"
#include "rpc/crypto.hpp"

namespace gateway {

using config::Isolation;
using upstream::Instance;

Gateway::Gateway(rpc::Loop& loop, config::Config config)
    : metrics_{loop}, context_{loop, metrics_, config.limits} {
  reload(std::move(config));
}

Gateway::~Gateway() {
  for (auto& [name, client] : clients_) client.instances.clear();
}

void Gateway::reload(config::Config config) {
  logging::hide(config.secrets);
  context_.limits = config.limits;
  auto setup = std::make_shared<Setup>(Setup{std::move(config), {}});
  for (const auto& rules : setup->config.servers) {
    const auto was = setup_ ? setup_->seat_of(rules.name) : std::nullopt;
    const bool is_same = was && setup_->servers[*was]->settings == rules.connection;
    setup->servers.push_back(
        is_same ? setup_->servers[*was]
                : std::make_shared<upstream::Server>(context_, rules.name, rules.connection));
  }
  setup_ = std::move(setup);

  const auto is_gone = [this](const Instances::value_type& entry) {
    const auto seat = setup_->seat_of(entry.first->name);
    return !seat || setup_->servers[*seat].get() != entry.first;
  };
  std::erase_if(shared_, is_gone);
  for (auto& [name, client] : clients_) std::erase_if(client.instances, is_gone);
  catalogues_.clear();
  for (auto* session : sessions_) session->reseat();
  // From the loop, so that the instances that have just been let go make room first.
  if (is_eager_) loop().post([this] { start_eagerly(); });
}

void Gateway::start_eagerly() {
  is_eager_ = true;
  const auto* sole = sessions_.size() == 1 && (*sessions_.begin())->kind() == Session::Kind::sole
                         ? *sessions_.begin()
                         : nullptr;
  for (Seat seat = 0; seat < setup_->servers.size(); ++seat) {
    const auto& settings = setup_->servers[seat]->settings;
    std::shared_ptr<Instance> instance;
    if (sole != nullptr) {
      instance = sole->instance(seat);
    } else if (settings.isolation == Isolation::shared ||
               (settings.isolation == Isolation::client && config().clients.empty())) {
      instance = lasting_instance(client(""), seat);
    }
    if (instance && !settings.lazy && !instance->has_run()) instance->start();
  }
}

Client& Gateway::client(const std::string& name) {
  return clients_.try_emplace(name, Client{name}).first->second;
}

std::string Gateway::next_call_id() {
  static const auto run = rpc::to_hex(rpc::random_bytes(3));
  return fmt::format("{}-{}", run, ++last_call_id_);
}

upstream::OwnerId Gateway::add(Session& session) {
  sessions_.insert(&session);
  return ++last_session_;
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

std::shared_ptr<Instance> Gateway::instance_for(const Session& session, Seat seat) {
  const auto& server = setup_->servers[seat];
  const bool is_own =
      session.kind() == Session::Kind::sole ||
      (session.kind() == Session::Kind::named && server->settings.isolation == Isolation::session);
  return is_own ? Instance::make(server, {Isolation::session}) : lasting_instance(session.client(), seat);
}

std::shared_ptr<Instance> Gateway::lasting_instance(Client& client, Seat seat) {
  const auto& server = setup_->servers[seat];
  const bool is_shared = server->settings.isolation == Isolation::shared;
  auto& instance = (is_shared ? shared_ : client.instances)[server.get()];
  if (instance) return instance;
  // One that the gateway starts by itself stays. One that a client brought about goes some time after that
  // client.
  const bool stays = is_shared || (client.name.empty() && server->settings.isolation == Isolation::client);
  return instance =
             Instance::make(server, {is_shared ? Isolation::shared : Isolation::client,
                                     stays ? std::nullopt : std::optional{config().http.session_idle}});
}

CataloguePtr Gateway::catalogue_for(std::vector<upstream::ListingPtr> listings) {
  std::vector<const upstream::Listing*> key(listings.size());
  std::ranges::transform(listings, key.begin(), [](const auto& listing) { return listing.get(); });
  if (const auto found = catalogues_.find(key); found != catalogues_.end() && !found->second.expired()) {
    return found->second.lock();
  }
  std::erase_if(catalogues_, [](const auto& entry) { return entry.second.expired(); });
  auto catalogue = std::make_shared<const Catalogue>(setup_, std::move(listings));
  catalogues_[key] = catalogue;
  report_unmatched(*catalogue);
  return catalogue;
}

// A misspelt `deny` leaves a tool open, and a misspelt `allow` hides one.
void Gateway::report_unmatched(const Catalogue& catalogue) {
  for (const auto& pattern : catalogue.unmatched_patterns()) {
    if (reported_.insert(pattern).second)
      logging::warning("{} matches nothing that the server lists", pattern);
  }
}

}  // namespace gateway
