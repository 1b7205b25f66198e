#include "gateway/admission.hpp"

#include <fmt/format.h>

#include "gateway/gateway.hpp"
#include "gateway/router.hpp"

namespace gateway {
namespace {

using protocol::Field;

// A server may come back from a restart with other definitions than those that were judged.
bool awaits_fresh_listing(Call& call, const Route& route) {
  if (!route.needs_fresh_listing) return false;
  auto& instance = *call.session().instance(route.seat);
  if (instance.is_listing_current()) return false;
  instance.start();
  const auto& server = instance.server();
  const auto until = call.flight.started + server.settings.start_timeout;
  if (const auto failure = instance.refusal()) {
    call.fail(instance.server(), *failure);
  } else if (rpc::Clock::now() >= until) {
    call.fail(instance.server(),
              {upstream::Cause::timeout, "has not listed its tools, which its rules need"});
  } else {
    call.session().wait(call, until);
  }
  return true;
}

void resolve_then_route(Call& call, upstream::Server& server, std::vector<PathToResolve> paths) {
  const auto escaped = std::make_shared<std::optional<Refusal>>();
  call.routing.resolving_until = rpc::Clock::now() + server.settings.timeout;
  call.session().wait(call, call.routing.resolving_until);
  server.disk.add(
      [escaped, paths = std::move(paths)] {
        const auto outside = std::ranges::find_if_not(paths, &PathToResolve::stays_inside);
        if (outside != paths.end()) *escaped = outside->refusal;
      },
      call.guard()([&call, escaped] {
        call.routing.resolving_until = {};
        call.routing.is_waiting = false;
        if (*escaped) {
          call.deny((*escaped)->rule, (*escaped)->text);
        } else {
          route(call);
        }
      }));
}

bool passes_argument_rules(Call& call, const Route& route) {
  auto& server = *call.session().setup().servers[route.seat];
  if (call.routing.resolving_until != rpc::TimePoint{}) {
    if (rpc::Clock::now() < call.routing.resolving_until) {
      call.session().wait(call, call.routing.resolving_until);
    } else {
      call.fail(server, {upstream::Cause::timeout,
                         "was not called, since the disk did not answer while its paths were checked"});
    }
    return false;
  }

  std::vector<PathToResolve> paths;
  if (!call.message()[Field::arguments].is_object()) {
    protocol::Splice text{call.message()};
    text.replace(call.message()[Field::arguments], "{}");
    if (!call.message().has(Field::arguments))
      text.insert(call.message()[Field::params], R"("arguments":{})");
    call.rewrite(text);
  }
  for (const auto& check : route.arguments) {
    protocol::Splice edits{call.message()};
    ArgumentCheck::Findings findings{edits, paths};
    if (const auto refusal = check.judge(call.message()[Field::arguments], findings)) {
      call.deny(refusal->rule, refusal->text);
      return false;
    }
    if (check.rule().fixed) call.rewrite(edits);
  }
  // Only a child sees this machine's links.
  if (paths.empty() || !server.settings.program ||
      std::exchange(call.routing.resolved_under, call.catalogue()->setup) == call.catalogue()->setup) {
    return true;
  }
  resolve_then_route(call, server, std::move(paths));
  return false;
}

}  // namespace

bool passes_tool_rules(Call& call, const Route& route) {
  if (awaits_fresh_listing(call, route)) return false;
  if (call.routing.needs_read_only && !route.entry->is_read_only) {
    call.deny("call_read_only_tool",
              fmt::format("{} does not say that it is read-only. Use call_tool.", route.name));
    return false;
  }
  // Headers repeat what the client sent, so they are compared before any value is fixed.
  if (!call.routing.is_indirect && !std::exchange(call.routing.is_vetted, true)) {
    if (const auto error = call.reply().vet(route.mirrored)) {
      call.refuse(*error);
      return false;
    }
  }
  return route.arguments.empty() || passes_argument_rules(call, route);
}

bool passes_rate_limits(Call& call, const Route* route) {
  auto& session = call.session();
  const auto* own_rate = session.setup().rate;
  if (route == nullptr && own_rate == nullptr) return true;
  const std::array own_limit{Allowance::Limit{own_rate, {}}};
  const auto limits = route != nullptr ? std::span<const Allowance::Limit>{route->limits} : own_limit;
  if (limits.empty()) return true;

  // A replica keeps its own count too, which is all that holds while Redis is down.
  auto& client = session.client();
  const auto now = rpc::Clock::now();
  auto wait = client.allowance.wait_for(limits, now);
  if (!wait && client.leases) {
    if (auto* waiting = client.leases->ask_if_short(limits, now)) {
      waiting->emplace_back(call.guard()([&call] { gateway::route(call); }));
      return false;
    }
    wait = client.leases->take(limits, now);
  }
  if (!wait) client.allowance.count(limits);
  if (wait) {
    call.deny(wait->rate->key,
              fmt::format("The limit of {} has been reached. Try again in {} s.", wait->rate->text,
                          std::chrono::ceil<std::chrono::seconds>(wait->time).count()));
  }
  return !wait;
}

}  // namespace gateway
