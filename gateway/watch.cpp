#include "gateway/watch.hpp"

#include "gateway/session.hpp"

namespace gateway {

using upstream::Topic;

Watch::Watch(Session& session) : session_{session} { session_.add(*this); }

Watch::~Watch() {
  session_.remove(*this);
  for (const auto& [subject, held] : subscriptions_) held.instance->unsubscribe(subject.first, held.own);
}

void Watch::subscribe(Topic topic, const std::string& shown, std::shared_ptr<upstream::Instance> instance,
                      const std::string& own, upstream::OnAnswer on_answer) {
  const auto [entry, is_new] =
      subscriptions_.try_emplace({topic, shown}, Subscription{std::move(instance), own});
  if (is_new) {
    entry->second.instance->subscribe(topic, own, std::move(on_answer));
  } else {
    on_answer({});
  }
}

void Watch::unsubscribe(Topic topic, const std::string& shown) {
  if (const auto held = subscriptions_.extract({topic, shown}))
    held.mapped().instance->unsubscribe(topic, held.mapped().own);
}

std::optional<std::string> Watch::subscribed_as(Topic topic, const upstream::Instance& instance,
                                                const std::string& own) const {
  for (const auto& [subject, held] : subscriptions_) {
    if (subject.first != topic || held.instance.get() != &instance || !own.starts_with(held.own)) continue;
    // An update may be about a part of the resource.
    const auto rest = own.substr(held.own.size());
    if (rest.empty() || held.own.ends_with('/') || rest.find_first_of("/#?") == 0)
      return subject.second + rest;
  }
  return std::nullopt;
}

void Watch::reseat() {
  for (auto entry = subscriptions_.begin(); entry != subscriptions_.end();) {
    const auto topic = entry->first.first;
    auto& held = entry->second;
    const auto seat = session_.seat_of(held.instance->server().name);
    const bool allowed = seat && (topic == Topic::task || !hides_uri(session_.setup(), *seat, held.own));
    if (!allowed || session_.instance(*seat) != held.instance) {
      held.instance->unsubscribe(topic, held.own);
      held.instance = allowed ? session_.instance(*seat) : nullptr;
      if (allowed) held.instance->subscribe(topic, held.own, [](const upstream::Answer& /*answer*/) {});
    }
    entry = allowed ? std::next(entry) : subscriptions_.erase(entry);
  }
}

}  // namespace gateway
