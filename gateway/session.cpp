#include "gateway/session.hpp"

#include <fmt/format.h>

#include "gateway/gateway.hpp"
#include "gateway/router.hpp"

namespace gateway {

using protocol::Field;
using protocol::Json;
using protocol::Message;
using protocol::Method;
using upstream::Instance;

Session::Session(Gateway& gateway, ClientPtr client, Kind kind, std::vector<std::string> profiles,
                 std::optional<std::string> name)
    : gateway_{gateway},
      client_{std::move(client)},
      kind_{kind},
      profiles_{std::move(profiles)},
      name_{std::move(name)},
      id_{gateway.add(*this)},
      review_{gateway.loop(), [this] { review(); }} {
  reseat();
}

Session::~Session() {
  cancel_all("the session has ended");
  for (const auto& [seat, instance] : instances_) instance->unwatch(id_);
  gateway_.remove(*this);
}

void Session::reseat() {
  const auto former = std::exchange(instances_, {});
  const auto former_setup = std::exchange(setup_, gateway_.setup_for(*client_, profiles_));
  is_stale_ = true;
  for (const auto& [seat, instance] : former) instance->unwatch(id_);
  for (const auto& [former_seat, instance] : former) {
    const auto seat = seat_of(instance->server().name);
    if (seat && setup_->servers[*seat].get() == &instance->server()) attach(*seat, instance);
  }
  for (Seat seat = 0; seat < seats(); ++seat) {
    if (!instances_.contains(seat) && gateway_.has_instance_for(*this, seat)) instance(seat);
  }
  if (!former_setup) return;
  for (auto* watch : watches_) watch->reseat();
  for (auto call = calls_.begin(); call != calls_.end();) call++->review_rights();
  review_.in({});
  if (former_setup->servers != setup_->servers ||
      !std::ranges::equal(former_setup->seated, setup_->seated,
                          [](const auto* was, const auto* is) {
                            return was->resources.allow == is->resources.allow &&
                                   was->resources.deny == is->resources.deny;
                          }) ||
      !setup_->profiles.empty() || !former_setup->profiles.empty()) {
    announce(Method::resources_changed);
  }
  if (former_setup->searches != setup_->searches) announce(Method::tools_changed);
}

std::shared_ptr<Instance> Session::instance(Seat seat) {
  if (const auto found = instances_.find(seat); found != instances_.end()) return found->second;
  auto made = gateway_.instance_for(*this, seat);
  attach(seat, made);
  return made;
}

Instance* Session::find_instance(Seat seat) const {
  const auto found = instances_.find(seat);
  return found != instances_.end() ? found->second.get() : nullptr;
}

upstream::ListingPtr Session::listing(Seat seat) {
  if (auto* instance = find_instance(seat)) return instance->known_listing();
  auto& server = *setup_->servers[seat];
  const auto& offer = Gateway::is_own(*this, server) ? peer_ : server.general_offer();
  auto stock = offer ? server.stock_listing(*offer) : nullptr;
  is_stale_ = is_stale_ || catalogue_->listings[seat] != stock;
  return stock;
}

void Session::attach(Seat seat, std::shared_ptr<Instance> instance) {
  auto& attached = *instance;
  if (!instances_.emplace(seat, std::move(instance)).second) return;
  attached.watch(id_, *this);
  if (peer_) attached.offer(peer_);
  if (log_level_) attached.want_logs(*log_level_);
  if (has_listed_resources_ && !attached.has_run()) attached.note_resources_missed();
  is_stale_ = true;
}

void Session::introduce(const std::shared_ptr<const protocol::Peer>& peer) {
  if (peer_) return;
  peer_ = peer;
  is_stale_ = true;
  for (const auto& [seat, instance] : instances_) instance->offer(peer);
}

void Session::call(const Message& request, protocol::Caller caller, std::unique_ptr<Reply> reply) {
  introduce(caller.peer);
  const bool has_room = !setup_->config.limits.bytes.is_spent(&client_->account);
  auto& call = *new Call{*this, request, std::move(caller), std::move(reply)};
  calls_.push_back(call);
  const auto in_flight = count_for(call)++;
  gateway_.count_call(1);

  const auto trouble = gateway_.audit() != nullptr ? gateway_.audit()->trouble() : "";
  if (!trouble.empty() && !name_of(request.method()).ends_with("/list")) {
    call.deny("audit", "The gateway takes no calls while it cannot write its audit log: " + trouble + ".");
  } else if (!has_room) {
    call.deny("limits.memory",
              "This client's messages fill its share of limits.memory. Try again once some have been read.");
  } else if (in_flight >=
             (request.method() == Method::subscribe ? upstream::Calls::most : setup_->most_calls)) {
    call.deny(
        "in_flight",
        fmt::format("This client has {} calls in flight, which is its limit. Try again once one has ended.",
                    in_flight));
  } else {
    route(call);
  }
}

std::size_t& Session::count_for(const Call& call) const {
  return call.message().method() == Method::subscribe ? client_->subscribing : client_->calls;
}

void Session::settle_subscribing(const std::string& uri) {
  if (client_->subscribing == 0) return;
  for (auto next = calls_.begin(); next != calls_.end();) {
    auto& call = *next++;
    if (call.message().method() == Method::subscribe && call.message()[Field::uri].is(uri)) call.answer("{}");
  }
}

void Session::destroy(Call& call) {
  calls_.erase(calls_.iterator_to(call));
  --count_for(call);
  delete &call;
  gateway_.count_call(-1);
}

bool Session::cancel(Json id, std::string_view reason) {
  const auto found = std::ranges::find_if(calls_, [&](const Call& call) { return call.reply().answers(id); });
  if (found == calls_.end()) return false;
  found->cancel(reason);
  return true;
}

void Session::cancel_all(std::string_view reason) {
  while (!calls_.empty()) calls_.front().cancel(reason);
}

void Session::want_logs(protocol::LogLevel level) {
  log_level_ = level;
  for (const auto& [seat, instance] : instances_) instance->want_logs(level);
}

void Session::announce_roots() {
  for (const auto& [seat, instance] : instances_) instance->announce_roots();
}

std::string Session::instructions() {
  std::string index;
  std::string sections;
  for (Seat seat = 0; seat < seats(); ++seat) {
    if (!setup_->profiles.empty() && !present_catalogue().is_usable(seat)) continue;
    const auto& rules = setup_->rules(seat);
    const auto listing = this->listing(seat);
    const auto said = rules.instructions.value_or(listing ? listing->features.instructions : "");
    index.append(index.empty() ? "" : ", ").append(rules.name);
    if (!rules.prefix.empty()) index.append(" (").append(rules.prefix).append("__*)");
    if (!said.empty()) sections += fmt::format("\n\n## {}\n\n{}", rules.name, said);
  }
  // The index comes first, since some apps keep only the start.
  return index.empty() ? "" : fmt::format("This gateway merges these MCP servers: {}.{}", index, sections);
}

const CataloguePtr& Session::catalogue() {
  present_catalogue();
  if (!announced_) announced_ = present_lists();
  return catalogue_;
}

Session::Lists Session::present_lists() {
  const auto& catalogue = present_catalogue();
  return {catalogue.tools.fingerprint(), catalogue.prompts.fingerprint()};
}

void Session::compare_lists(const Lists& lists) {
  if (!announced_) announced_ = lists;
  if (lists == present_lists()) return;
  // Only a server that runs can say what it has now.
  for (Seat seat = 0; seat < seats(); ++seat) {
    if (!setup_->servers[seat]->settings.lazy && !instance(seat)->has_run()) instance(seat)->start();
  }
  review_.in({});
}

const Catalogue& Session::present_catalogue() {
  if (is_stale_) {
    std::vector<upstream::ListingPtr> listings(seats());
    for (Seat seat = 0; seat < seats(); ++seat) listings[seat] = listing(seat);
    catalogue_ = gateway_.catalogue_for(setup_, std::move(listings));
    is_stale_ = false;
  }
  return *catalogue_;
}

UriOwners& Session::uris() { return *(uris_ ? uris_ : uris_ = std::make_unique<UriOwners>()); }

void Session::wait(Call& call, rpc::TimePoint until) {
  call.routing.is_waiting = true;
  review_.no_later_than(until);
}

void Session::on_listing(Instance& /*instance*/) {
  is_stale_ = true;
  if (announced_ || has_calls()) review_.no_later_than(gateway_.next_catalogue_at());
}

void Session::review() {
  std::vector<rpc::Task> waiting;
  for (auto& call : calls_) {
    if (std::exchange(call.routing.is_waiting, false))
      waiting.emplace_back(call.guard()([&call] { route(call); }));
  }
  if (announced_) {
    const auto former = *std::exchange(announced_, present_lists());
    if (!setup_->searches && former.tools != announced_->tools) announce(Method::tools_changed);
    if (former.prompts != announced_->prompts) announce(Method::prompts_changed);
  }
  for (const auto& resume : waiting) resume();
}

void Session::announce(Method change) {
  const protocol::OwnedMessage notice{protocol::notification(change)};
  for (auto* watch : watches_) {
    protocol::Splice text{notice};
    watch->notify(notice, text);
  }
}

}  // namespace gateway
