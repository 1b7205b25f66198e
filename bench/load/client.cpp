#include "load/client.hpp"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "common/contract.hpp"

namespace bench {
namespace {

void require(bool holds, const char* fault) {
  if (!holds) throw std::runtime_error{fault};
}

std::string stamp(std::uint64_t id) { return fmt::format("{:010}", id); }

void add_member(std::string& members, std::string_view member) {
  if (!members.empty() && members.back() != '{') members += ',';
  members += member;
}

}  // namespace

void Client::greet() {
  run(greeting(stateless_));
  if (stateless_) return;
  const auto settle = [&] {
    while (!transport_.ready()) transport_.receive([](std::string_view) {});
  };
  settle();
  transport_.send(
      {"notifications/initialized", "", R"({"jsonrpc":"2.0","method":"notifications/initialized"})"});
  settle();
}

std::vector<Seconds> Client::run(const Workload& workload, std::size_t in_flight, Seconds duration) {
  const auto end = Clock::now() + duration;
  const OnMessage on_message = [&](std::string_view message) { accept(workload, message); };
  for (;;) {
    const bool more = Clock::now() < end || (latencies_.empty() && calls_.empty());
    if (!more && calls_.empty()) return std::exchange(latencies_, {});
    while (more && calls_.size() < in_flight && transport_.ready()) start(workload);
    transport_.receive(on_message);
  }
}

void Client::start(const Workload& workload) {
  const auto id = ++last_id_;
  std::string meta = workload.notices > 0 ? fmt::format(R"("progressToken":{})", id) : "";
  if (stateless_) {
    add_member(meta, fmt::format(R"("io.modelcontextprotocol/protocolVersion":"{}")", stateless_revision));
    add_member(meta, R"("io.modelcontextprotocol/clientCapabilities":{})");
  }
  request_.clear();
  fmt::format_to(std::back_inserter(request_), R"({{"jsonrpc":"2.0","id":{},"method":"{}","params":{{{})", id,
                 workload.method, workload.params);
  if (!workload.text.empty()) {
    request_.append(R"(,"arguments":{"text":")").append(stamp(id)).append(workload.text).append(R"("})");
  }
  if (!meta.empty()) add_member(request_, fmt::format(R"("_meta":{{{}}})", meta));
  request_ += "}}";
  transport_.send({workload.method, workload.name, request_});
  calls_[id].sent = Clock::now();
}

void Client::accept(const Workload& workload, std::string_view message) try {
  const auto arrived = Clock::now();  // Checking is no part of the latency.
  const simdjson::dom::element json = parser_.parse(message.data(), message.size());

  if (std::string_view method; json["method"].get(method) == simdjson::SUCCESS) {
    if (method != "notifications/progress") return;
    auto& call = open_call(json["params"]["progressToken"]);
    require(std::uint64_t{json["params"]["progress"]} == ++call.notices, "progress is lost or out of order");
    return;
  }

  const std::uint64_t id = json["id"];
  const auto call = open_call(id);
  const auto result = json["result"];
  require(result.is_object(), "it has no result");
  require(message.find(workload.expected) != std::string_view::npos, "the payload is missing or changed");
  require(call.notices == workload.notices, "progress notices are missing");
  if (stateless_) require(std::string_view{result["resultType"]} == "complete", "it is not complete");
  if (workload.tools > 0)
    require(result["tools"].get_array().size() == workload.tools, "wrong count of tools");
  if (!workload.text.empty()) {
    const std::string_view text = result["content"].at(0)["text"];
    require(text.starts_with(stamp(id)), "it answers another call");
  }
  calls_.erase(id);
  latencies_.emplace_back(arrived - call.sent);
} catch (const std::exception& fault) {
  throw std::runtime_error{
      fmt::format("wrong reply to {}: {}\n{}", workload.method, fault.what(), message.substr(0, 400))};
}

Client::Call& Client::open_call(std::uint64_t id) {
  const auto found = calls_.find(id);
  require(found != calls_.end(), "no such call is in flight");
  return found->second;
}

}  // namespace bench
