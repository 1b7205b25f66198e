// What an instance hears from its server, and whom it tells.
#include <fmt/format.h>

#include "metrics/log.hpp"
#include "upstream/instance.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;
using protocol::ErrorCode;
using protocol::Field;
using protocol::Json;
using protocol::Kind;
using protocol::Message;
using protocol::Method;

constexpr auto time_to_gather_changes = 50ms;
constexpr auto longest_wait_for_change = 2s;
constexpr std::size_t most_tasks = 100'000;

void keep_few(std::deque<protocol::OwnedMessage>& kept, const Message& message) {
  constexpr std::size_t most = 16;
  constexpr std::size_t largest = 64 * 1024;
  if (message.text().size() <= largest) kept.emplace_back(message);
  if (kept.size() > most) kept.pop_front();
}

}  // namespace

void Instance::on_message(const Message& message, CallId carrier) {
  heard_ = true;
  if (has_code(message, ErrorCode::unsupported_version) && dialect_ && server_->habits.needs_handshake) {
    // It has come back from a restart in the other era.
    server_->habits.needs_handshake = false;
    end_conversation();
    calls_.on_failed(message[Field::id].integer().value_or(0),
                     {Cause::disconnected, "has changed its revision of MCP", 400, true});
    on_relaunch_needed();
  } else if (message.is_reply()) {
    calls_.on_reply(message, carrier);
  } else if (message.kind() == Kind::batch) {
    for (const auto element : message[Field::root].elements()) {
      const protocol::OwnedMessage member{element.text()};
      if (link_ && member.flaw() == protocol::Flaw::none && member.kind() != Kind::batch)
        on_message(member, carrier);
    }
  } else if (message.kind() == Kind::request && message.method() == Method::ping) {
    link_->send_text(protocol::result(message[Field::id].text()));
  } else if (dialect_ && dialect_->takes(message, carrier)) {
    return;
  } else if (message.kind() == Kind::request) {
    keep_few(early_requests_, message);  // on HTTP it may overtake the end of the handshake
  } else {
    on_notice(message, carrier);
  }
}

void Instance::on_unreadable(const protocol::Remnant& remnant, CallId carrier) {
  if (carrier != 0 || remnant.looks_like_message()) {
    // Its content is a client's data, which stays out of the log.
    logging::warning("{}: sent a message that {}", server_->name, describe(remnant.flaw));
  } else {
    const auto noise = remnant.head + (remnant.head.size() == protocol::Remnant::kept ? "..." : "");
    if (server_->noise.empty()) server_->noise = noise;
    logging::warning("{}: wrote something that is not MCP on its stdout, and should use stderr: {}",
                     server_->name, noise);
  }
  if (const auto id = remnant.id();
      remnant.looks_like_message() && remnant.looks_like_request() && !id.empty()) {
    link_->send_text(protocol::error(id, error_for(remnant.flaw)));
  }
  calls_.on_unreadable(remnant, carrier);
}

void Instance::on_notice(const Message& notice, CallId carrier) {
  switch (notice.method()) {
    case Method::progress:
      if (!calls_.on_progress(notice)) tell_watchers(notice);  // it may be a task's
      break;
    case Method::log: on_log(notice, carrier); break;
    case Method::tools_changed:
    case Method::prompts_changed:
      if (!lister_) break;
      if (!std::exchange(is_changing_, true)) changing_until_ = rpc::Clock::now() + longest_wait_for_change;
      lister_->refresh();
      break;
    case Method::resources_changed:
      resources_changed_.no_later_than(rpc::Clock::now() + time_to_gather_changes);
      break;
    case Method::task_status:
      // The SDKs tell of a task before they return it.
      if (!tasks_.contains(notice[Field::task_id].string())) keep_few(early_statuses_, notice);
      [[fallthrough]];
    case Method::resource_updated:
    case Method::task_changed:
    case Method::elicitation_complete: tell_watchers(notice); break;
    default: on_log(notice, carrier);  // an unknown notice is as private as a log message
  }
}

void Instance::on_log(const Message& notice, CallId carrier) {
  const auto whose = whose_message(carrier);
  if (!whose) return;
  if (whose->is_certain) {
    whose->request->on_notice(notice);
  } else if (const auto watcher = watchers_.find(whose->owner); watcher != watchers_.end()) {
    watcher->second->on_notice(*this, notice);
  } else if (whose->owner == 0 && scope_.serves != config::Isolation::shared) {
    tell_watchers(notice);  // they are all one client's
  }
}

void Instance::tell_watchers(const Message& notice) {
  for (const auto& [owner, watcher] : watchers_) watcher->on_notice(*this, notice);
}

std::optional<Calls::Whose> Instance::whose_message(CallId carrier) const {
  // It may be about a call of another replica.
  if (carrier == 0 && link_->has_company() && scope_.serves != config::Isolation::session)
    return std::nullopt;
  return calls_.whose(carrier);
}

std::optional<Calls::Whose> Instance::whose_question(Json params, CallId carrier) const {
  const auto task = params["_meta"][path_of(Field::related_task).key]["taskId"].string();
  for (const auto& [owner, watcher] : watchers_) {
    if (!task.empty() && watcher->owns_task(*this, task))
      return Calls::Whose{owner, calls_.request_of(owner)};
  }
  auto whose = whose_message(carrier);
  // A task that is no session's is not the business of whoever happens to be calling, unless that call makes
  // it.
  const bool may_be_new = whose && whose->request != nullptr && whose->request->message().has(Field::task) &&
                          !tasks_.contains(task);
  if (!task.empty() && !may_be_new && scope_.serves != config::Isolation::session) return std::nullopt;
  if (!whose || whose->owner != 0) return whose;
  // Outside any call, it is certain only where no other session could be meant.
  if (watchers_.size() != 1 || link_->has_company() || scope_.serves == config::Isolation::shared)
    return std::nullopt;
  return Calls::Whose{watchers_.begin()->first};
}

QuestionPtr Instance::pose(Method method, Json params, CallId carrier, Question::OnSettled on_settled) {
  const auto whose = whose_question(params, carrier).value_or(Calls::Whose{});
  const auto id = whose.request != nullptr ? whose.request->flight.id : 0;
  calls_.begin_asking(id, whose.owner);
  auto question = std::make_shared<Question>(
      method, params,
      guard_([this, id, owner = whose.owner, then = std::move(on_settled)](Json result, Json error) {
        calls_.end_asking(id, owner);
        heard_ = true;
        then(result, error);
      }));

  const auto watcher = watchers_.find(whose.owner);
  if (method == Method::roots_list && !server_->settings.roots) {
    question->refuse(
        ErrorCode::method_not_found,
        fmt::format("The gateway passes on roots only with servers.{}.roots = true.", server_->name));
  } else if (whose.request != nullptr) {
    whose.request->on_question(question);
  } else if (watcher != watchers_.end()) {
    watcher->second->on_question(*this, question);
  } else {
    logging::warning("{}: its {} was refused, since it cannot be told whose it is", server_->name,
                     name_of(method));
    question->refuse(
        ErrorCode::internal_error,
        fmt::format("The gateway cannot tell which client this request is for. To give each session its own "
                    "server, set servers.{}.isolation = \"session\"{}.",
                    server_->name, link_->has_company() ? ", and route each session to one replica" : ""));
  }
  return question;
}

void Instance::note_task(const std::string& id, CallId call) {
  tasks_[id] = call;
  std::erase_if(early_statuses_, [&](const Message& status) {
    if (status[Field::task_id].is(id)) tell_watchers(status);
    return status[Field::task_id].is(id);
  });
  if (tasks_.size() < 2 * most_tasks) return;
  std::vector<CallId> calls;
  calls.reserve(tasks_.size());
  for (const auto& [task, holder] : tasks_) calls.push_back(holder);
  std::ranges::nth_element(calls, calls.begin() + most_tasks);
  std::erase_if(tasks_, [&](const auto& task) { return task.second < calls[most_tasks]; });
}

bool Instance::holds_task(const std::string& id, CallId call) const {
  const auto found = tasks_.find(id);
  return found != tasks_.end() && found->second == call;
}

void Instance::list_again(rpc::Task then) {
  if (lister_) lister_->refresh(std::move(then));
  if (features_.resources_change)
    resources_changed_.no_later_than(rpc::Clock::now() + time_to_gather_changes);
}

void Instance::on_listed(ListingPtr listing) {
  is_changing_ = false;
  if (listing) {
    const bool is_news = !listing_ || *listing != *listing_;
    is_listed_since_open_ = true;
    const bool is_first = !std::exchange(has_listed_, true);
    for (const auto& remark : listing->remarks) {
      if (is_news || is_first) logging::warning("{}: {}", server_->name, remark);
    }
    // What a client's calls have brought about is that client's own.
    auto shared = server_->note_listing(*wishes_.offer, std::move(listing), !has_served_);
    if (is_news) listing_ = std::move(shared);
  }
  end_listing_wait();
}

void Instance::end_listing_wait() {
  listing_wait_.cancel();
  if (!listing_ && state() == Supervisor::State::starting) listing_ = server_->likely_listing();
  if (!listing_ && login_failure_ && server_->credentials() != nullptr) {
    listing_ = Listing::before_login(server_->name);
  }
  tell_of_listing();
}

void Instance::tell_of_listing() {
  for (const auto& [owner, watcher] : watchers_) watcher->on_listing(*this);
}

const ListingPtr& Instance::known_listing() {
  if (listing_ || !wishes_.offer) return listing_;
  listing_ = server_->stock_listing(*wishes_.offer);
  if (listing_) tell_of_listing();
  return listing_;
}

rpc::TimePoint Instance::await_listing(Need need) {
  if (!known_listing() || (need == Need::fresh_listing && !has_listed_)) start();
  if (listing_wait_.is_set() && (!listing_ || need == Need::fresh_listing)) return listing_due_;
  return is_changing_ ? changing_until_ : rpc::TimePoint{};
}

std::optional<Failure> Instance::why_unlisted() const {
  if (listing_) return listing_->is_stand_in ? login_failure_ : std::nullopt;
  if (auto refused = refusal()) return refused;
  return failure_.value_or(Failure{Cause::timeout, "has not listed its tools yet. Try again later"});
}

std::span<const rpc::MirroredArgument> Instance::mirrored_arguments(std::string_view tool) const {
  const auto* entry = listing_ ? listing_->tool(tool) : nullptr;
  return entry != nullptr ? entry->mirrored : std::span<const rpc::MirroredArgument>{};
}

}  // namespace upstream
