#include "gateway/catalogue.hpp"

#include <fmt/format.h>

#include <boost/container_hash/hash.hpp>

#include "gateway/names.hpp"
#include "gateway/uris.hpp"
#include "upstream/pages.hpp"

namespace gateway {

namespace {

using protocol::Json;
using protocol::Method;

Route route_to(const Setup& setup, Seat seat, const upstream::Entry& entry, Terms terms) {
  const auto& rules = setup.rules(seat);
  Route route;
  static_cast<Terms&>(route) = std::move(terms);
  route.seat = seat;
  route.entry = &entry;
  route.name = joined_name(rules.prefix, route.new_name.value_or(entry.name));
  if (setup.rate != nullptr) route.limits.push_back({setup.rate, {}});
  for (const auto* rate : route.rates) route.limits.push_back({rate, rate->key + ' ' + entry.name});
  std::ranges::copy_if(
      entry.mirrored, std::back_inserter(route.mirrored), [&](const rpc::MirroredArgument& mirrored) {
        return std::ranges::none_of(route.arguments, [&](const ArgumentCheck& check) {
          return check.rule().fixed &&
                 std::ranges::mismatch(check.rule().path, mirrored.path).in1 == check.rule().path.end();
        });
      });
  return route;
}

SearchIndex::Document document_of(const Route& tool) {
  const Json definition{tool.entry->json};
  std::string parameters;
  for (const auto& [name, schema] : definition["inputSchema"]["properties"].members()) {
    parameters += fmt::format("{} {} ", name.string(), schema["description"].string());
  }
  const auto title = definition["title"].string();
  return {tool.name, title + ' ' + tool.description(), parameters};
}

}  // namespace

Section::Section(const Setup& setup, const std::vector<upstream::ListingPtr>& listings, Method list_method)
    : list_method_{list_method} {
  const bool of_tools = list_method == Method::tools_list;
  std::size_t count = 0;
  for (const auto& listing : listings)
    count += listing ? (of_tools ? listing->tools : listing->prompts).size() : 0;
  routes_.reserve(count);
  by_name_.reserve(count);
  for (Seat seat = 0; seat < listings.size(); ++seat) {
    if (!listings[seat]) continue;
    if (listings[seat]->is_stand_in) {
      if (of_tools) routes_.push_back(route_to(setup, seat, listings[seat]->tools.front(), {}));
      continue;
    }
    const auto typo = of_tools ? find_typo(setup.rules(seat), *listings[seat]) : std::nullopt;
    for (const auto& entry : of_tools ? listings[seat]->tools : listings[seat]->prompts) {
      auto& route = routes_.emplace_back(
          route_to(setup, seat, entry, (of_tools ? judge_tool : judge_prompt)(setup, seat, entry)));
      if (!route.hidden_by) route.hidden_by = typo;
    }
  }
  settle_names(setup);

  for (const auto& route : routes_) {
    if (route.hidden_by) continue;
    visible_.push_back(&route);
    for (const auto& check : route.arguments)
      boost::hash_combine(fingerprint_, check.rule().fixed ? check.rule().key : "");
    boost::hash_combine(fingerprint_, route.new_description.value_or(""));
    boost::hash_combine(fingerprint_, std::hash<std::string>{}(route.name));
    boost::hash_combine(fingerprint_, route.entry->fingerprint);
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
  boost::unordered_flat_map<std::string, int> claims{routes_.size()};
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
    // A new name may be that of another tool of the server.
    auto salted = route->new_name ? rules.name + '/' + route->entry->name : rules.name;
    do {
      route->name = hashed_name(salted, rules.prefix, route->new_name.value_or(route->entry->name), longest);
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

std::optional<std::string> Section::definition(const Route& route, Adapter adapter) const {
  const Json original{route.entry->json};
  protocol::Splice text{original.text()};
  text.replace(route.entry->name_in_json(), text.keep('"' + route.name + '"'));
  if (route.new_description) {
    text.remove(original.member("description"));
    text.insert(original, text.keep(R"("description":)" + protocol::quote(*route.new_description)));
  }
  remove_fixed(route.arguments, *route.entry, text);
  if (const auto moved = moved_apps_.find(&route); moved != moved_apps_.end()) {
    const auto meta = original["_meta"];
    const auto alias = text.keep(protocol::quote(moved->second));
    for (const auto uri : {meta["ui"]["resourceUri"], meta["ui/resourceUri"]}) text.replace(uri, alias);
  }
  return adapter == nullptr || adapter(*route.entry, text) ? std::optional{text.str()} : std::nullopt;
}

std::vector<const Route*> Section::search(std::string_view query, std::size_t most) const {
  if (!index_) {
    std::vector<SearchIndex::Document> documents(visible_.size());
    std::ranges::transform(visible_, documents.begin(), [](const Route* tool) { return document_of(*tool); });
    index_.emplace(documents);
  }
  std::vector<const Route*> found;
  for (const auto place : index_->find(query, most)) found.push_back(visible_[place]);
  return found;
}

const protocol::Message& Section::list(Adapter adapter) const {
  if (const auto built = lists_.find(adapter); built != lists_.end()) return built->second;
  std::string items;
  for (const auto* route : visible_) {
    if (const auto text = definition(*route, adapter)) protocol::add_item(items, *text);
  }
  const auto result = fmt::format(R"({{"{}":[{}]}})", upstream::list_key(list_method_), items);
  return lists_.emplace(adapter, protocol::result(protocol::any_id, result)).first->second;
}

Catalogue::Catalogue(SetupPtr setup, std::vector<upstream::ListingPtr> listings)
    : setup{std::move(setup)},
      listings{std::move(listings)},
      tools{*this->setup, this->listings, Method::tools_list},
      prompts{*this->setup, this->listings, Method::prompts_list},
      usable_(this->listings.size()) {
  const auto& profiles = this->setup->profiles;
  for (Seat seat = 0; seat < usable_.size(); ++seat) {
    const auto& listing = this->listings[seat];
    const bool may_have_resources =
        listing ? listing->features.resources : !std::ranges::all_of(profiles, &config::Profile::read_only);
    usable_[seat] = profiles.empty() || (may_have_resources && reaches_resources(*this->setup, seat));
  }
  for (const auto* section : {&tools, &prompts}) {
    for (const auto* route : section->visible_) usable_[route->seat] = true;
  }
}

std::vector<std::string> Catalogue::idle_rules(std::optional<Seat> only) const {
  std::vector<std::string> sentences;
  const auto check = [&](const config::Filter& filter, const std::vector<std::string>& names) {
    for (const auto& pattern : filter.unmatched(names)) sentences.push_back(pattern + " matches nothing");
  };
  const auto names_of = [](const std::vector<upstream::Entry>& entries) {
    std::vector<std::string> names(entries.size());
    std::ranges::transform(entries, names.begin(), &upstream::Entry::name);
    return names;
  };
  std::vector<std::string> joined;
  for (Seat seat = 0; seat < listings.size(); ++seat) {
    if (!listings[seat] || listings[seat]->is_stand_in || only.value_or(seat) != seat) continue;
    const auto& rules = setup->rules(seat);
    const auto tool_names = names_of(listings[seat]->tools);
    const auto prompt_names = names_of(listings[seat]->prompts);
    check(rules.tools, tool_names);
    check(rules.prompts, prompt_names);
    if (auto typo = find_typo(rules, *listings[seat])) sentences.push_back(std::move(*typo));
    for (const auto* profile : setup->profiles) {
      if (const auto own = profile->servers.find(rules.name); own != profile->servers.end())
        check(own->second.tools, tool_names);
    }
    for (const auto* names : {&tool_names, &prompt_names}) {
      for (const auto& name : *names) joined.push_back(rules.name + "__" + name);
    }
  }
  for (const auto& route : tools.routes()) {
    if (only.value_or(route.seat) == route.seat && route.hidden_by &&
        route.hidden_by->ends_with("no argument of it")) {
      sentences.push_back(fmt::format("Tool {} is hidden: {}", route.name, *route.hidden_by));
    }
  }

  if (only) return sentences;

  // A profile's pattern can be judged only if it is about names, and all servers that it may mean have
  // listed.
  const auto is_beyond_judging = [&](const std::string& glob) {
    bool is_meant = false;
    for (Seat seat = 0; seat < listings.size(); ++seat) {
      const auto start = setup->rules(seat).name + "__";
      if (!config::may_match_under(glob, start)) continue;
      if (!listings[seat] || listings[seat]->is_stand_in || config::glob_matches(glob, start)) return true;
      is_meant = true;
    }
    return !is_meant || glob.find(':') != std::string::npos;
  };
  for (const auto* profile : setup->profiles) {
    auto filter = profile->names;
    if (filter.allow) std::erase_if(*filter.allow, is_beyond_judging);
    std::erase_if(filter.deny, is_beyond_judging);
    check(filter, joined);
  }
  return sentences;
}

std::optional<Seat> Catalogue::app_owner(std::string_view uri) const {
  const auto found = tools.app_owners_.find(uri);
  return found != tools.app_owners_.end() ? std::optional{found->second} : std::nullopt;
}

}  // namespace gateway
