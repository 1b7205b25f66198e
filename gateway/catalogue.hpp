// The merged tools and prompts of one set of listings, with every name and verdict settled.
//
// It never changes once built, and sessions that see the same listings share one.
#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <map>

#include "gateway/allowance.hpp"
#include "gateway/policy.hpp"
#include "gateway/search.hpp"
#include "metrics/metrics.hpp"
#include "protocol/splice.hpp"
#include "upstream/listing.hpp"

namespace gateway {

struct Route : Terms {
  std::string description() const {
    return new_description.value_or(protocol::Json{entry->json}["description"].string());
  }

  Seat seat = 0;
  const upstream::Entry* entry = nullptr;
  std::string name;  // as clients see it
  std::vector<Allowance::Limit> limits;
  std::vector<rpc::MirroredArgument> mirrored;  // those that the client gives
  mutable metrics::Series* series = nullptr;    // found at its first use
};

// How one kind of client needs a definition changed. It returns false to leave the entry out.
using Adapter = bool (*)(const upstream::Entry& entry, protocol::Splice& definition);

// The tools, or the prompts.
class Section {
 public:
  Section(const Setup& setup, const std::vector<upstream::ListingPtr>& listings,
          protocol::Method list_method);
  Section(const Section&) = delete;
  Section& operator=(const Section&) = delete;

  // Hidden ones too, by server and then in the server's own order.
  const std::vector<Route>& routes() const { return routes_; }
  const Route* find(std::string_view name) const;
  // As a client is to see it. Nothing if the adapter leaves it out.
  std::optional<std::string> definition(const Route& route, Adapter adapter) const;
  // The visible ones that best match the words. The index is built at first use.
  std::vector<const Route*> search(std::string_view query, std::size_t most) const;
  // The reply to a list request, built once for each adapter.
  const protocol::Message& list(Adapter adapter) const;
  // Equal for sections that clients cannot tell apart.
  std::size_t fingerprint() const { return fingerprint_; }

 private:
  void settle_names(const Setup& setup);

  protocol::Method list_method_;
  std::vector<Route> routes_;
  std::vector<const Route*> visible_;
  mutable std::optional<SearchIndex> index_;
  boost::unordered_flat_map<std::string_view, const Route*, std::hash<std::string_view>> by_name_;
  std::size_t fingerprint_ = 0;
  mutable std::map<Adapter, protocol::OwnedMessage> lists_;
  std::map<const Route*, std::string> moved_apps_;  // tools whose ui:// resource another server has too
  std::map<std::string, Seat, std::less<>> app_owners_;

  friend class Catalogue;
};

class Catalogue {
 public:
  // A listing is null for a server that has none yet.
  Catalogue(SetupPtr setup, std::vector<upstream::ListingPtr> listings);

  // The server whose tool names this ui:// resource.
  std::optional<Seat> app_owner(std::string_view uri) const;
  // Whether the client has any use of the server. If not, it learns nothing of it.
  bool is_usable(Seat seat) const { return usable_[seat]; }
  // Each rule that matches nothing, as a sentence.
  std::vector<std::string> idle_rules(std::optional<Seat> only = std::nullopt) const;

  const SetupPtr setup;
  const std::vector<upstream::ListingPtr> listings;
  const Section tools;
  const Section prompts;

 private:
  std::vector<bool> usable_;
};

using CataloguePtr = std::shared_ptr<const Catalogue>;

}  // namespace gateway
