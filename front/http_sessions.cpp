#include "front/http_sessions.hpp"

#include <fmt/ranges.h>

#include "metrics/log.hpp"
#include "rpc/crypto.hpp"

namespace front {
namespace {

std::unique_ptr<store::Records> records_for(gateway::Gateway& gateway) {
  if (auto* cluster = gateway.cluster()) return store::records_in_redis(*cluster, "session");
  return store::records_in_files(
      gateway.loop(), os::state_folder() / "sessions" / "v1",
      [](const std::string& error) { logging::warning("Sessions will not outlast a restart: {}", error); });
}

}  // namespace

HttpSessions::HttpSessions(gateway::Gateway& gateway)
    : common_{gateway, records_for(gateway),
              [this](std::string_view id) { sessions_.erase(sessions_.find(id)); }} {}

// So a record can be found only by its own client, with the same token or the same rights from an issuer.
std::string HttpSessions::record_name(const std::string& id, const Visitor& visitor) const {
  const auto* named = common_.gateway.config().client(visitor.client->name);
  return fmt::format("{} {} {} {}", protocol::quote(id), protocol::quote(visitor.client->name),
                     named != nullptr ? named->token_sha256 : "", visitor.profiles);
}

HttpSession* HttpSessions::add(const std::string& id, const Visitor& visitor) {
  const auto& limits = common_.gateway.config().limits;
  if (sessions_.size() >= limits.sessions || limits.bytes.is_spent(&visitor.client->account)) return nullptr;
  return (sessions_[id] = std::make_unique<HttpSession>(common_, visitor, id, record_name(id, visitor)))
      .get();
}

HttpSession* HttpSessions::open(const Visitor& visitor, std::string& id) {
  return add(id = rpc::unguessable_id(), visitor);
}

HttpSession* HttpSessions::find(std::string_view id, const Visitor& visitor) const {
  const auto found = sessions_.find(id);
  return found != sessions_.end() && found->second->belongs_to(visitor) ? found->second.get() : nullptr;
}

void HttpSessions::look_up(const std::string& id, const Visitor& visitor, std::function<void(bool)> then) {
  const auto name = record_name(id, visitor);
  common_.records->read(name, guard_([=, this, then = std::move(then)](const auto& texts) {
                          // Another request may have brought it meanwhile, or a reload have changed the
                          // token.
                          if (!texts || !SessionRecord::is_whole(*texts) || sessions_.contains(id) ||
                              name != record_name(id, visitor)) {
                            then(texts.has_value());
                            return;
                          }
                          auto* session = add(id, visitor);
                          if (session != nullptr) session->take_up(*texts);
                          then(session != nullptr);
                        }));
}

void HttpSessions::end(std::string_view id, const rpc::Task& then) {
  const auto entry = sessions_.find(id);
  entry->second->remove_record(then);
  sessions_.erase(entry);
}

void HttpSessions::end_those_of(const std::function<bool(const gateway::Client&)>& is_meant) {
  for (auto entry = sessions_.begin(); entry != sessions_.end();) {
    const auto& [id, session] = *entry++;
    if (is_meant(session->client())) end(id, [] {});
  }
}

void HttpSessions::cut_standing_streams() {
  for (const auto& [id, session] : sessions_) session->cut_standing_stream();
}

}  // namespace front
