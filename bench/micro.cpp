// Times the pieces of a call that are too small to see from outside. Unlike the rest of the benchmark,
// it links the gateway's own code.
#include <fmt/format.h>

#include <iostream>
#include <random>

#include "auth/issuer.hpp"
#include "gateway/search.hpp"
#include "metrics/metrics.hpp"

namespace {

using rpc::Clock;

// The median of several runs, in microseconds.
template <class Step>
double time_of(int steps, Step step) {
  std::array<double, 9> runs{};
  for (auto& run : runs) {
    const auto start = Clock::now();
    for (int count = 0; count < steps; ++count) step(count);
    run = std::chrono::duration<double, std::micro>{Clock::now() - start}.count() / steps;
  }
  std::ranges::sort(runs);
  return runs[runs.size() / 2];
}

// All that a call does for the metrics, its three readings of the clock included, over 1,000 tools.
double metrics_for_one_call() {
  rpc::Loop loop;
  metrics::Metrics all{loop};
  auto& server = all.server("s");
  std::vector<metrics::Series*> series;
  series.reserve(1000);
  while (series.size() < 1000)
    series.push_back(&all.series(protocol::Method::tools_call, "s", std::to_string(series.size())));
  return time_of(200'000, [&](int count) {
    const auto started = Clock::now();
    ++server.in_flight;
    const auto forwarded = Clock::now();
    const auto ended = Clock::now();
    --server.in_flight;
    server.request_bytes += count;
    server.reply_bytes += count;
    server.own_time.observe(forwarded - started);
    series[count % series.size()]->observe(metrics::Outcome::ok, (ended - started) * (count % 50'000));
  });
}

// Words are drawn unevenly, as in real text, so that queries meet long lists.
double search_of_5000_tools() {
  std::mt19937 random{1};
  const auto words = [&](int count) {
    std::string text;
    for (; count > 0; --count) text += fmt::format("w{}x ", random() % (1 + random() % 3000));
    return text;
  };
  std::vector<gateway::SearchIndex::Document> tools(5000);
  for (auto& tool : tools) tool = {words(3), "the " + words(40), words(30)};
  const gateway::SearchIndex index{tools};
  return time_of(500, [&](int /*count*/) {
    if (index.find("the " + words(8), 5).size() != 5) throw std::runtime_error{"the search found too little"};
  });
}

double check_of_known_token(const std::string& issuer_url, const std::string& token) {
  rpc::Loop loop;
  auth::Issuer issuer{
      loop, {issuer_url, "bench"}, [](const std::string& error) { throw std::runtime_error{error}; }};
  // A loop with nothing to wait for would return before the keys come.
  rpc::Timer patience{loop, [] { throw std::runtime_error{"the issuer's keys did not come"}; }};
  patience.no_later_than(Clock::now() + std::chrono::seconds{30});
  loop.run_while([&] { return issuer.check(token, false).kind == auth::Verdict::Kind::keys_awaited; });
  return time_of(100'000, [&](int /*count*/) {
    if (issuer.check(token, false).kind != auth::Verdict::Kind::granted)
      throw std::runtime_error{"the token was refused"};
  });
}

}  // namespace

// bench-micro metrics | search | token ISSUER TOKEN
int main(int argc, char** argv) try {
  const std::vector<std::string> words{argv + 1, argv + argc};
  const auto microseconds = words.at(0) == "metrics"  ? metrics_for_one_call()
                            : words.at(0) == "search" ? search_of_5000_tools()
                                                      : check_of_known_token(words.at(1), words.at(2));
  std::cout << fmt::format(R"({{"stepUs":{}}})", microseconds) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
