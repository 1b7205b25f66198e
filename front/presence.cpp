#include "front/presence.hpp"

#include <fmt/ranges.h>

#include "metrics/log.hpp"

namespace front {

using Format = metrics::Metrics::Format;
using protocol::quote;

Presence::Presence(gateway::Gateway& gateway, std::string front)
    : gateway_{gateway}, front_{std::move(front)} {
  try {
    slot_ = store::take_slot();
    server_.emplace(gateway.loop(), slot_.socket,
                    [this](const std::string& question, const rpc::LocalServer::Answer& reply) {
                      answer(question, reply);
                    });
  } catch (const std::system_error& error) {
    logging::info("`status` will not show this gateway: {}", error.what());
  }
  gateway.metrics().slot = slot_.number;
}

void Presence::answer(const std::string& question, const rpc::LocalServer::Answer& reply) {
  const auto topic = question.substr(0, question.find(' '));
  const auto& address = gateway_.config().metrics;
  if (topic != question && !(address && question == topic + ' ' + address->text())) {
    reply("");
  } else if (topic == "metrics") {
    gateway_.metrics().report(Format::prometheus, reply);
  } else if (topic == "status") {
    gateway_.metrics().report(Format::json,
                              guard_([this, reply](const std::string& servers) { reply(status(servers)); }));
  } else {
    reply(topic == "tools" ? tools() : "");
  }
}

std::string Presence::status(const std::string& servers) const {
  const auto redis_up = gateway_.metrics().is_redis_up;
  return fmt::format(
      R"({{"slot":{},"pid":{},"version":"{}","front":{},"config":{},"uptime_seconds":{},"sessions":{},"redis_up":{},)"
      R"("bucket_bounds":[{}],"servers":{}}})",
      slot_.number, ::getpid(), MCP_GATEWAY_VERSION, quote(front_), quote(gateway_.config().file.string()),
      std::chrono::floor<std::chrono::seconds>(rpc::Clock::now() - started_).count(),
      gateway_.metrics().sessions, redis_up ? fmt::to_string(*redis_up) : "null",
      fmt::join(metrics::request_bounds, ","), servers);
}

std::string Presence::tools() {
  const auto catalogue = gateway_.overview();
  std::string items;
  for (const auto& route : catalogue->tools.routes()) {
    protocol::add_item(
        items, fmt::format(R"({{"name":{},"server":"{}","description":{},"read_only":{},"hidden_by":{}}})",
                           quote(route.name), catalogue->setup->rules(route.seat).name,
                           quote(logging::without_secrets(route.description())), route.entry->is_read_only,
                           route.hidden_by ? quote(*route.hidden_by) : "null"));
  }
  return fmt::format(R"({{"slot":{},"tools":[{}]}})", slot_.number, items);
}

void Presence::gather(const std::string& topic, OnTexts on_texts) {
  gatherers_[topic].push_back(std::move(on_texts));
  if (gatherers_[topic].size() > 1) return;
  // Port 0 is another for each gateway.
  const auto& address = gateway_.config().metrics;
  const auto question = address && address->port != 0 ? topic + ' ' + address->text() : "";
  answer(topic, guard_([this, topic, question](const std::string& own) {
           const auto texts = std::make_shared<std::vector<std::string>>(1, own);
           gateway_.loop().offload(
               [texts, topic, question, slot = slot_.number] {
                 if (!question.empty())
                   std::ranges::move(store::ask_gateways(question, slot).texts, std::back_inserter(*texts));
                 std::erase(*texts, "");
                 if (topic == "metrics" && texts->size() > 1) *texts = {metrics::merge_expositions(*texts)};
               },
               guard_([this, topic, texts] {
                 for (const auto& gatherer : std::exchange(gatherers_[topic], {})) gatherer(*texts);
               }));
         }));
}

}  // namespace front
