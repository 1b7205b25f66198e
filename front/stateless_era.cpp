#include "front/stateless_era.hpp"

#include <fmt/format.h>

#include "front/listen.hpp"
#include "front/stateless_reply.hpp"
#include "gateway/gateway.hpp"
#include "protocol/revision.hpp"

namespace front {
namespace {

using protocol::ErrorCode;
using protocol::Field;
using protocol::Json;
using protocol::Message;
using protocol::Method;

constexpr auto own_revision = name_of(protocol::stateless_revision);
constexpr std::chrono::hours state_lifetime{1};
constexpr std::size_t most_listens = 100'000;

}  // namespace

int status_for(ErrorCode code) {
  switch (code) {
    case ErrorCode::method_not_found: return 404;
    case ErrorCode::header_mismatch:
    case ErrorCode::missing_capability:
    case ErrorCode::unsupported_version: return 400;
    default: return 200;
  }
}

void refuse(Outlet& outlet, Json id, const protocol::Error& error) {
  outlet.finish_text(protocol::error(id.text(), error), status_for(error.code));
}

void complete_result(const Message& reply, Method method, protocol::Splice& text) {
  static const auto server_info =
      fmt::format(R"("{}":{})", path_of(Field::server_info).key, protocol::own_info);
  static const auto only_meta = fmt::format(R"("_meta":{{{}}})", server_info);
  const auto result = reply[Field::result];
  if (!reply.has(Field::result_type)) text.insert(result, R"("resultType":"complete")");
  if (info_of(method).cacheable && !reply[Field::result_type].is("input_required")) {
    if (!reply.has(Field::ttl)) text.insert(result, R"("ttlMs":0)");
    // What one client may see, another may not.
    if (!reply.has(Field::cache_scope)) text.insert(result, R"("cacheScope":"private")");
    text.replace(reply[Field::cache_scope], R"("private")");
  }
  if (!reply.has(Field::result_meta)) {
    text.insert(result, only_meta);
  } else if (!reply.has(Field::server_info)) {
    text.extend(reply, Field::result_meta, server_info);
  }
}

StatelessEra::StatelessEra(gateway::Session& session) : session_{session} {}

StatelessEra::~StatelessEra() {
  end_listens();
  session_.cancel_all("the client has gone");
}

void StatelessEra::receive(const Message& request, const OutletPtr& outlet) {
  const auto id = request[Field::id];
  protocol::Caller caller{.peer = {}, .repeats_requests = true};
  if (const auto error = read_caller(request, caller)) {
    outlet->finish_text(protocol::error(id.text(), *error), 400);
    return;
  }
  session_.introduce(caller.peer);

  const auto& method = info_of(request.method());
  if (method.sent_by != protocol::SentBy::any_client &&
      method.sent_by != protocol::SentBy::stateless_client) {
    refuse(*outlet, id, method_not_found(request));
  } else if (method.method == Method::discover) {
    discover(request, *outlet);
  } else if (method.subject == Field::task_id && !caller.peer->has_tasks_extension()) {
    refuse(*outlet, id,
           {ErrorCode::missing_capability, "The client has not declared the tasks extension.",
            fmt::format(R"({{"requiredCapabilities":{{"extensions":{{"{}":{{}}}}}}}})",
                        protocol::tasks_extension)});
  } else if (method.method == Method::listen && listens_.size() >= most_listens) {
    refuse(*outlet, id, {ErrorCode::internal_error, "This client has 100,000 listens open."});
  } else if (method.method == Method::listen && Listen::asks_too_much(request)) {
    refuse(*outlet, id, {ErrorCode::invalid_params, "A client may have 10,000 subscriptions on one stream."});
  } else if (method.method == Method::listen) {
    listens_.emplace_back(*this, request, outlet).start(std::prev(listens_.end()), request, caller);
  } else if (request.has(Field::request_state) || request.has(Field::task)) {
    continue_call(request, std::move(caller), outlet);
  } else {
    start_call(request, std::move(caller), outlet);
  }
}

std::optional<protocol::Error> StatelessEra::read_caller(const Message& request, protocol::Caller& caller) {
  const auto version = request[Field::protocol_version];
  const auto capabilities = request[Field::client_capabilities];
  const auto info = request[Field::client_info].text();
  if (version.is_string() && !version.is(own_revision)) {
    return protocol::Error{
        ErrorCode::unsupported_version,
        fmt::format("Unsupported protocol version. Use {}, or open an earlier one with initialize.",
                    own_revision),
        fmt::format(R"({{"supported":["{}"],"requested":{}}})", own_revision, version.text())};
  }
  if (!version.is_string() || !capabilities.is_object()) {
    return protocol::Error{ErrorCode::invalid_params,
                           fmt::format("params._meta needs {} and {}.", path_of(Field::protocol_version).key,
                                       path_of(Field::client_capabilities).key)};
  }
  if (capabilities.text().size() + info.size() > protocol::Peer::largest)
    return protocol::Error{ErrorCode::invalid_params, std::string{protocol::Peer::too_large}};
  caller.log_level = protocol::log_level_named(request[Field::log_level]);
  if (request.has(Field::log_level) && !caller.log_level)
    return protocol::Error{ErrorCode::invalid_params, "Unknown log level."};

  // A client says the same of itself each time.
  if (peer_text_.size() != capabilities.text().size() + info.size() ||
      !peer_text_.starts_with(capabilities.text()) || !peer_text_.ends_with(info)) {
    peer_text_.assign(capabilities.text()).append(info);
    peer_ = std::make_shared<const protocol::Peer>(capabilities, Json{info}, false);
  }
  caller.peer = peer_;
  return std::nullopt;
}

void StatelessEra::discover(const Message& request, Outlet& outlet) const {
  const auto instructions = session_.instructions();
  const protocol::OwnedMessage reply{protocol::result(
      request[Field::id].text(),
      fmt::format(
          R"({{"supportedVersions":["{}"],"capabilities":{{"tools":{{"listChanged":true}},"prompts":{{"listChanged":true}},)"
          R"("resources":{{"subscribe":true,"listChanged":true}},"logging":{{}},"completions":{{}},"extensions":{{"{}":{{}}}}}}{}}})",
          own_revision, protocol::tasks_extension,
          instructions.empty() ? "" : R"(,"instructions":)" + protocol::quote(instructions)))};
  protocol::Splice text{reply};
  complete_result(reply, Method::discover, text);
  outlet.finish(text, 200);
}

void StatelessEra::start_call(const Message& request, protocol::Caller caller, const OutletPtr& outlet) {
  session_.call(request, std::move(caller), std::make_unique<StatelessReply>(*this, outlet));
}

std::string StatelessEra::purpose_of_state(const Message& request) const {
  const auto& method = info_of(request.method());
  const auto arguments = request[Field::arguments];
  // A client may spell its arguments anew. Large ones would take too long to put in order, and go by their
  // bytes.
  constexpr std::size_t largest_respelt = 16 * 1024;
  return fmt::format("requestState {} {} {} {}", protocol::quote(session_.client().name), method.name,
                     method.subject == Field::none ? "" : protocol::quote(request[method.subject].string()),
                     !arguments.is_object()                       ? "{}"
                     : arguments.text().size() <= largest_respelt ? canonical(arguments)
                                                                  : std::string{arguments.text()});
}

std::string StatelessEra::seal(std::string_view state, const Message& request) const {
  return '"' + session_.gateway().sealer().seal(state, purpose_of_state(request), state_lifetime) + '"';
}

void StatelessEra::continue_call(const Message& request, protocol::Caller caller, const OutletPtr& outlet) {
  protocol::Splice text{request};
  text.remove(request.member(Field::task));  // 2025-11-25's, whose result this client could not read
  if (request.has(Field::request_state)) {
    auto& gateway = session_.gateway();
    const auto state =
        gateway.sealer().open(request[Field::request_state].string(), purpose_of_state(request));
    const auto parking = state ? Json{*state}.elements() : std::vector<Json>{};
    if (!parking.empty() && !parking.front().is(gateway.run())) {
      refuse(*outlet, request[Field::id],
             {ErrorCode::invalid_params,
              "The call that this requestState continues is parked on another replica, or was lost when that "
              "stopped. It has not been run again. Route each client to one replica."});
      return;
    }
    if (const auto parked = parked_.find(parking.empty() ? 0 : *parking.back().integer());
        parked != parked_.end()) {
      StatelessReply::resume(*this, parked->first, request, caller, outlet);
      return;
    }
    if (!state || !parking.empty()) {
      refuse(*outlet, request[Field::id],
             {ErrorCode::invalid_params,
              "requestState is not valid for this request, has expired, or has been used."});
      return;
    }
    if (state->empty()) text.remove(request.member(Field::request_state));
    if (!state->empty()) text.replace(request[Field::request_state], text.keep(*state));
  }
  start_call(protocol::OwnedMessage{text.str()}, std::move(caller), outlet);
}

bool StatelessEra::cancel_listen(Json id) {
  return listens_.remove_if([&](const Listen& listen) { return listen.answers(id); }) > 0;
}

void StatelessEra::end_listens() {
  for (auto& listen : listens_) listen.say_farewell();
  listens_.clear();
}

void StatelessEra::give_up_parked() {
  can_park_ = false;
  while (!parked_.empty()) StatelessReply::give_up(*this, parked_.begin()->first);
}

}  // namespace front
