#include "gateway/router.hpp"

#include <fmt/format.h>

#include "gateway/admission.hpp"
#include "gateway/discovery.hpp"
#include "gateway/gateway.hpp"
#include "gateway/names.hpp"
#include "metrics/log.hpp"

namespace gateway {
namespace {

using protocol::ErrorCode;
using protocol::Field;
using protocol::Json;
using protocol::Method;
using Need = upstream::Instance::Need;

void list(Call& call, const Section Catalogue::* section, Adapter adapter) {
  if (awaits_listings(call, Need::any_listing)) return;
  const auto catalogue = call.session().catalogue();
  call.finish(((*catalogue).*section).list(adapter));
}

void route_by_name(Call& call, const Section Catalogue::* section, Field field) {
  auto& session = call.session();
  const std::string_view noun = section == &Catalogue::tools ? "tool" : "prompt";
  const auto asked = call.message()[field];
  if (!asked.is_string()) {
    call.refuse(
        {ErrorCode::invalid_params, fmt::format("The request needs the name of a {}, as a string.", noun)});
    return;
  }
  std::string scratch;
  const auto name = asked.string(scratch);
  const auto& catalogue = session.catalogue();
  const auto* route = ((*catalogue).*section).find(name);
  if (route != nullptr) call.set_route(catalogue, *route);

  if (route == nullptr || route->hidden_by) {
    const auto searched = catalogue;
    const auto may_have_it = [&](Seat seat) {
      return may_have_prefix(name, session.setup().rules(seat).prefix,
                             session.setup().config.limits.name_length);
    };
    // What hides a tool may be a definition from an earlier run.
    const bool may_change = route == nullptr || route->needs_fresh_listing;
    if (may_change && awaits_listings(call, Need::fresh_listing, may_have_it)) return;
    // An instance that is down may just have taken over the listing of one that is up.
    if (route == nullptr && session.catalogue() != searched) {
      route_by_name(call, section, field);
      return;
    }
    // A client may know a tool from before, whose server is down or wants a login.
    for (Seat seat = 0; route == nullptr && seat < session.seats(); ++seat) {
      if (session.setup().rules(seat).prefix.empty() || !may_have_it(seat)) continue;
      const auto instance = session.instance(seat);
      if (const auto failure = instance->why_unlisted()) {
        call.fail(instance->server(), *failure);
        return;
      }
    }
    // A client must not be able to tell a hidden name from an unknown one.
    const protocol::Error unknown{ErrorCode::invalid_params,
                                  fmt::format("Unknown {}: {}", noun, protocol::excerpt(name))};
    route != nullptr ? call.hide(*route->hidden_by, unknown) : call.refuse(unknown);
  } else if (passes_tool_rules(call, *route) && !completes_without(call, route->seat) &&
             passes_rate_limits(call, route)) {
    call.forward(field);
  }
}

void route_by_task(Call& call) {
  const auto id = call.message()[Field::task_id].string();
  const auto* task = call.session().find_task(id);
  if (const auto seat = task == nullptr ? seat_awaited_for_task(call.session(), id) : std::nullopt) {
    call.session().instance(*seat)->start();
    if (awaits_listings(call, Need::fresh_listing, [&](Seat each) { return each == *seat; })) return;
  }
  if (task == nullptr || task->is_polled != call.caller()->repeats_requests) {
    call.refuse({ErrorCode::invalid_params, "Unknown task."});
  } else {
    call.routing.origin = task->origin;
    call.forward(task->instance.lock(), Field::task_id, task->own_id);
  }
}

void list_tasks(Call& call) {
  auto& session = call.session();
  std::vector<Seat> seats;
  for (Seat seat = 0; seat < session.seats(); ++seat) {
    const auto* instance = session.find_instance(seat);
    if (instance != nullptr && instance->state() == metrics::State::running && instance->listing() &&
        instance->listing()->features.task_list) {
      seats.push_back(seat);
    }
  }
  gather(call, Method::tasks_list, seats, [&call](const std::vector<Gathered>& lists) {
    std::string items;
    for (const auto& [instance, tasks] : lists) {
      for (const auto& task : tasks) {
        protocol::Splice text{task};
        const auto id = Json{task}["taskId"];
        if (id && call.session().show_task(*instance, id, text)) protocol::add_item(items, text.str());
      }
    }
    call.answer(fmt::format(R"({{"tasks":[{}]}})", items));
  });
}

// The lists of several servers on their way. It lives until the last has come or time is up.
struct Gathering {
  void end() {
    if (!on_done) return;
    std::erase_if(lists, [](const Gathered& each) { return !each.instance; });
    std::exchange(on_done, nullptr)(lists);
    deadline.reset();
  }

  std::vector<Gathered> lists;
  std::size_t awaited = 0;
  std::function<void(const std::vector<Gathered>&)> on_done;
  std::unique_ptr<rpc::Timer> deadline;
};

}  // namespace

void route(Call& call) {
  const auto& request = call.message();
  // Lists come in one page, so no cursor is one of ours.
  if (request[Field::cursor].is_string() && !request[Field::cursor].is("") &&
      name_of(request.method()).ends_with("/list")) {
    call.refuse({ErrorCode::invalid_params, "Invalid cursor."});
    return;
  }
  switch (request.method()) {
    case Method::tools_call:
      if (!serve_discovery(call)) route_by_name(call, &Catalogue::tools, Field::name);
      break;
    case Method::tools_list:
      if (call.session().setup().searches) {
        call.answer(discovery_tools());
      } else {
        list(call, &Catalogue::tools, call.reply().tool_adapter());
      }
      break;
    case Method::prompts_get: route_by_name(call, &Catalogue::prompts, Field::name); break;
    case Method::prompts_list: list(call, &Catalogue::prompts, nullptr); break;
    case Method::resources_read:
    case Method::subscribe: route_by_uri(call, Field::uri); break;
    case Method::resources_list:
    case Method::templates_list: list_resources(call); break;
    case Method::complete: {
      // The server goes by the type, so the rules must too.
      const auto type = request[Field::ref_type];
      if (type.is("ref/prompt")) {
        route_by_name(call, &Catalogue::prompts, Field::ref_name);
      } else if (type.is("ref/resource")) {
        route_by_uri(call, Field::ref_uri);
      } else {
        call.refuse({ErrorCode::invalid_params, R"(ref.type must be "ref/prompt" or "ref/resource".)"});
      }
      break;
    }
    case Method::tasks_get:
    case Method::tasks_result:
    case Method::tasks_update:
    case Method::tasks_cancel: route_by_task(call); break;
    case Method::tasks_list: list_tasks(call); break;
    default: call.refuse(method_not_found(request));
  }
}

bool awaits_listings(Call& call, Need need, const std::function<bool(Seat)>& concerns) {
  auto& session = call.session();
  rpc::TimePoint until{};
  for (Seat seat = 0; seat < session.seats(); ++seat) {
    if (concerns && !concerns(seat)) continue;
    if (need == Need::any_listing && session.find_instance(seat) == nullptr && session.listing(seat))
      continue;
    until = std::max(until, session.instance(seat)->await_listing(need));
  }
  if (until == rpc::TimePoint{}) return false;
  // The second bound holds against servers that change their lists without end. Its slack lets the
  // instance's own time run out first.
  using namespace std::chrono_literals;
  until = std::min(until, call.flight.started + session.setup().config.limits.first_list_wait) + 10ms;
  if (until <= rpc::Clock::now()) return false;
  session.wait(call, until);
  return true;
}

void gather(Call& call, Method method, const std::vector<Seat>& seats,
            std::function<void(const std::vector<Gathered>&)> on_done) {
  auto& session = call.session();
  const auto& limits = session.setup().config.limits;
  const auto gathering = std::make_shared<Gathering>();
  gathering->lists.resize(seats.size());
  gathering->awaited = seats.size() + 1;
  gathering->on_done = call.guard()(std::move(on_done));
  gathering->deadline =
      std::make_unique<rpc::Timer>(session.gateway().loop(), [weak = std::weak_ptr{gathering}] {
        if (const auto late = weak.lock()) late->end();
      });
  gathering->deadline->in(limits.first_list_wait);

  for (std::size_t place = 0; place < seats.size(); ++place) {
    const std::weak_ptr weak = session.instance(seats[place]);
    const auto ask = [weak](Method asked, const std::string& params, upstream::OnAnswer on_answer) {
      if (const auto instance = weak.lock()) instance->ask(asked, params, std::move(on_answer));
    };
    upstream::fetch_pages(method, limits.bytes.message, ask, [gathering, place, weak](upstream::Pages pages) {
      const auto instance = weak.lock();
      if (instance && pages.failure) {
        logging::warning("{}: {}, and is left out of a list", instance->server().name, pages.failure->text);
        instance->note_resources_missed();
      }
      if (gathering->on_done && !pages.failure) gathering->lists[place] = {instance, std::move(pages.items)};
      if (--gathering->awaited == 0) gathering->end();
    });
  }
  if (--gathering->awaited == 0) gathering->end();
}

bool completes_without(Call& call, Seat seat) {
  if (call.message().method() != Method::complete) return false;
  const auto listing = call.session().listing(seat);
  if (!listing || listing->features.completions) return false;
  call.answer(R"({"completion":{"values":[]}})");
  return true;
}

}  // namespace gateway
