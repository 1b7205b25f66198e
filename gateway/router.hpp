// Decides where a call goes, and whether it may. Every request of every front comes through here.
#pragma once

#include <functional>
#include <vector>

#include "gateway/session.hpp"
#include "upstream/pages.hpp"

namespace gateway {

// Forwards the call, ends it, or leaves it waiting to be routed again.
void route(Call& call);

// For the router's other half, in resources.cpp.
void list_resources(Call& call);
void route_by_uri(Call& call, protocol::Field field);

// Has the call wait if a server that `concerns` it may still bring a listing. Returns whether it does.
bool awaits_listings(Call& call, upstream::Instance::Need need,
                     const std::function<bool(Seat)>& concerns = nullptr);

// Asks several servers for one list, side by side. One that fails or is late is left out.
struct Gathered {
  std::shared_ptr<upstream::Instance> instance;
  std::vector<std::string> items;
};
void gather(Call& call, protocol::Method method, const std::vector<Seat>& seats,
            std::function<void(const std::vector<Gathered>&)> on_done);

// A server without the capability has no completions to give.
bool completes_without(Call& call, Seat seat);

}  // namespace gateway
