// Merges resources and templates, and finds the server that a URI belongs to.
#include <fmt/format.h>

#include <unordered_set>

#include "gateway/admission.hpp"
#include "gateway/router.hpp"

namespace gateway {
namespace {

using protocol::ErrorCode;
using protocol::Field;
using protocol::Json;
using protocol::Method;
using upstream::Topic;
using Claim = UriOwners::Claim;
using Need = upstream::Instance::Need;

bool has_resources(Session& session, Seat seat) {
  const auto listing = session.listing(seat);
  return listing && listing->features.resources && reaches_resources(session.setup(), seat);
}

std::vector<Seat> seats_with_resources(Session& session) {
  std::vector<Seat> seats;
  for (Seat seat = 0; seat < session.seats(); ++seat) {
    if (has_resources(session, seat)) seats.push_back(seat);
  }
  return seats;
}

// Notes who owns what, and returns the visible items under the URIs that the client is to use.
std::string merge(Session& session, Method method, const std::vector<Gathered>& lists) {
  const bool of_templates = method == Method::templates_list;
  const auto how = of_templates ? Claim::as_template : Claim::listed;
  std::string items;
  for (const auto& [instance, entries] : lists) {
    const auto& server = instance->server().name;
    const auto seat = session.seat_of(server);
    if (!seat) continue;
    std::vector<std::string> uris;
    std::unordered_set<std::string> seen;
    for (const auto& entry : entries) {
      const auto place = Json{entry}[of_templates ? "uriTemplate" : "uri"];
      const auto uri = place.string();
      if (uri.empty() || !seen.insert(uri).second || hides_uri(session.setup(), *seat, uri)) continue;
      protocol::Splice text{entry};
      if (session.catalogue()->app_owner(uri).value_or(*seat) != *seat ||
          !session.uris().claim(server, uri, how)) {
        text.replace(place, text.keep(protocol::quote(alias_for(server, uri))));
      }
      protocol::add_item(items, text.str());
      uris.push_back(uri);
    }
    session.uris().keep_only(server, how, uris);
  }
  return items;
}

// Reads every server's lists, since the client has named a URI that it did not get from them here.
void look_then_route(Call& call) {
  const auto look = [&call](Method method, const rpc::Task& then) {
    gather(call, method, seats_with_resources(call.session()),
           [&call, method, then](const std::vector<Gathered>& lists) {
             merge(call.session(), method, lists);
             then();
           });
  };
  call.routing.has_looked = true;
  look(Method::resources_list, [&call, look] { look(Method::templates_list, [&call] { route(call); }); });
}

protocol::Error not_found(const Call& call, const std::string& uri) {
  return {
      call.message().method() == Method::complete ? ErrorCode::invalid_params : ErrorCode::resource_not_found,
      "Resource not found: " + protocol::excerpt(uri), fmt::format(R"({{"uri":{}}})", protocol::quote(uri))};
}

void subscribe(Call& call, Seat seat, const std::string& shown, const std::string& own) {
  auto* watch = call.reply().watch();
  const auto& instance = call.session().instance(seat);
  if (watch == nullptr || watch->is_full()) {
    call.refuse({ErrorCode::invalid_request, "A client may have 10,000 subscriptions on one stream."});
    return;
  }
  if (instance->listing() && !instance->listing()->features.subscriptions) {
    call.refuse({ErrorCode::method_not_found,
                 fmt::format("Server \"{}\" has no subscriptions.", instance->server().name)});
    return;
  }
  watch->subscribe(
      Topic::resource, shown, instance, own,
      call.guard()(
          [&call, shown, server = instance->server().shared_from_this()](const upstream::Answer& answer) {
            const bool refused = answer.failure != nullptr || (answer.reply != nullptr && !answer.result());
            if (auto* held = refused ? call.reply().watch() : nullptr)
              held->unsubscribe(Topic::resource, shown);
            if (answer.failure != nullptr) {
              call.fail(*server, *answer.failure);
            } else if (answer.reply != nullptr) {
              call.finish(*answer.reply);
            } else {
              call.answer("{}");
            }
          }));
}

void forward(Call& call, Field field, std::optional<Seat> seat, const std::string& shown,
             const std::string& own) {
  const auto& setup = call.session().setup();
  if (seat) call.set_subject(setup.rules(*seat).name, own);
  if (!seat) {
    call.refuse(not_found(call, shown));
  } else if (hides_uri(setup, *seat, own)) {
    call.hide("the rules for resources", not_found(call, shown));
  } else if (call.message().method() == Method::subscribe) {
    subscribe(call, *seat, shown, own);
  } else if (!completes_without(call, *seat) && passes_rate_limits(call, nullptr)) {
    call.forward(call.session().instance(*seat), field, own);
  }
}

}  // namespace

void list_resources(Call& call) {
  if (awaits_listings(call, Need::any_listing)) return;
  auto& session = call.session();
  std::vector<Seat> seats;
  for (Seat seat = 0; seat < session.seats(); ++seat) {
    auto* instance = session.find_instance(seat);
    // Apps list resources as they connect, and that must not start every lazy server.
    const bool sleeps = session.setup().servers[seat]->settings.lazy &&
                        (instance == nullptr || instance->state() == metrics::State::stopped);
    if (has_resources(session, seat) && !sleeps) {
      seats.push_back(seat);
      session.instance(seat);
    } else if (instance != nullptr && (sleeps || !instance->listing())) {
      instance->note_resources_missed();
    }
  }
  session.note_resources_listed();
  const auto method = call.message().method();
  gather(call, method, seats, [&call, method](const std::vector<Gathered>& lists) {
    call.answer(
        fmt::format(R"({{"{}":[{}]}})", upstream::list_key(method), merge(call.session(), method, lists)));
  });
}

void route_by_uri(Call& call, Field field) {
  auto& session = call.session();
  const auto uri = call.message()[field].string();
  if (uri.empty() || uri.starts_with('\xFF')) {
    call.refuse({ErrorCode::invalid_params, "The request needs a uri, as a string."});
    return;
  }
  if (const auto alias = parse_alias(uri)) {
    forward(call, field, session.seat_of(alias->server), uri, alias->uri);
    return;
  }

  auto seat = session.catalogue()->app_owner(uri);
  if (const auto* owner = seat ? nullptr : session.uris().owner_of(uri)) seat = session.seat_of(*owner);
  if (!seat) {
    if (awaits_listings(call, Need::any_listing)) return;
    const auto candidates = seats_with_resources(session);
    if (candidates.size() == 1) {
      seat = candidates.front();
    } else if (!call.routing.has_looked) {
      look_then_route(call);
      return;
    } else if (const auto* owner = session.uris().owner_of_scheme(uri)) {
      seat = session.seat_of(*owner);
    }
  }
  forward(call, field, seat, uri, uri);
}

}  // namespace gateway
