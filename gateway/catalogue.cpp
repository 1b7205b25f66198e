#include "gateway/catalogue.hpp"

#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>

#include "gateway/names.hpp"
#include "gateway/uris.hpp"
#include "upstream/pages.hpp"

namespace gateway {

using protocol::Method;

Section::Section(const Setup& setup, const std::vector<upstream::ListingPtr>& listings, Method list_method)
    : list_method_{list_method} {
  const bool of_tools = list_method == Method::tools_list;
  for (Seat seat = 0; seat < listings.size(); ++seat) {
    if (!listings[seat]) continue;
    const auto& rules = setup.rules(seat);
    for (const auto& entry : of_tools ? listings[seat]->tools : listings[seat]->prompts) {
      routes_.push_back({seat, &entry, joined_name(rules.prefix, entry.name),
                         (of_tools ? rules.tools : rules.prompts).hides(entry.name)});
    }
  }
  settle_names(setup);

  for (const auto& route : routes_) {
    if (route.hidden_by) continue;
    boost::hash_combine(fingerprint_, std::hash<std::string>{}(route.name));
    boost::hash_combine(fingerprint_, std::hash<std::string>{}(route.entry->json));
    const auto& app = route.entry->app_uri;
    if (!app.empty() && app_owners_.try_emplace(app, route.seat).first->second != route.seat) {
      moved_apps_[&route] = alias_for(setup.rules(route.seat).name, app);
    }
  }
}

// All who collide lose the plain name. If one kept it, a server that came up late could take over the
// calls that a client means for another.
void Section::settle_names(const Setup& setup) {
  const auto longest = setup.config.limits.name_length;
  boost::unordered_flat_map<std::string, int> claims;
  for (const auto& route : routes_) claims[route.name] += route.hidden_by ? 0 : 1;

  std::vector<Route*> renamed;
  for (auto& route : routes_) {
    if (is_fit_name(route.name, longest) && claims[route.name] <= 1) {
      if (!route.hidden_by) by_name_.emplace(route.name, &route);
    } else {
      renamed.push_back(&route);
    }
  }
  for (auto* route : renamed) {
    const auto& rules = setup.rules(route->seat);
    auto salted = rules.name;
    do {
      route->name = hashed_name(salted, rules.prefix, route->entry->name, longest);
      salted += '+';
    } while (!route->hidden_by && !by_name_.emplace(route->name, route).second);
  }
  // Hidden ones are found only so that a refusal can be counted against the right tool.
  for (const auto& route : routes_) by_name_.emplace(route.name, &route);
}

const Route* Section::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second : nullptr;
}

const protocol::Message& Section::list(Adapter adapter) const {
  if (const auto built = lists_.find(adapter); built != lists_.end()) return built->second;
  std::string items;
  for (const auto& route : routes_) {
    if (route.hidden_by) continue;
    protocol::Splice definition{route.entry->json};
    definition.replace(route.entry->name_in_json(), definition.keep('"' + route.name + '"'));
    if (const auto moved = moved_apps_.find(&route); moved != moved_apps_.end()) {
      const auto meta = protocol::Json{route.entry->json}["_meta"];
      const auto alias = definition.keep(protocol::quote(moved->second));
      for (const auto uri : {meta["ui"]["resourceUri"], meta["ui/resourceUri"]})
        definition.replace(uri, alias);
    }
    if (adapter == nullptr || adapter(*route.entry, definition)) protocol::add_item(items, definition.str());
  }
  const auto result = fmt::format(R"({{"{}":[{}]}})", upstream::list_key(list_method_), items);
  return lists_.emplace(adapter, protocol::result(protocol::any_id, result)).first->second;
}

Catalogue::Catalogue(SetupPtr setup, std::vector<upstream::ListingPtr> listings)
    : setup{std::move(setup)},
      listings{std::move(listings)},
      tools{*this->setup, this->listings, Method::tools_list},
      prompts{*this->setup, this->listings, Method::prompts_list} {}

std::vector<std::string> Catalogue::unmatched_patterns() const {
  std::vector<std::string> patterns;
  const auto check = [&](const config::Filter& filter, const std::vector<upstream::Entry>& entries) {
    std::vector<std::string> names(filter.is_open() ? 0 : entries.size());
    for (std::size_t index = 0; index < names.size(); ++index) names[index] = entries[index].name;
    std::ranges::move(filter.unmatched(names), std::back_inserter(patterns));
  };
  for (Seat seat = 0; seat < listings.size(); ++seat) {
    if (!listings[seat]) continue;
    check(setup->rules(seat).tools, listings[seat]->tools);
    check(setup->rules(seat).prompts, listings[seat]->prompts);
  }
  return patterns;
}

std::optional<Seat> Catalogue::app_owner(std::string_view uri) const {
  const auto found = tools.app_owners_.find(uri);
  return found != tools.app_owners_.end() ? std::optional{found->second} : std::nullopt;
}

}  // namespace gateway
