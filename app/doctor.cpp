// `doctor`: tries each server as the gateway would, and tells what it found.
#include <fmt/format.h>

#include "app/commands.hpp"
#include "manage/terminal.hpp"
#include "manage/trial.hpp"
#include "metrics/log.hpp"
#include "upstream/credentials.hpp"

namespace app {
namespace {

using manage::Style;
using protocol::quote;

struct Finding {
  std::string server;
  std::string trouble;
  std::vector<std::string> warnings{};
  std::vector<std::string> last_words{};
  std::size_t tools = 0;
  rpc::Duration start_time{};
};

Finding examine(manage::Trial& trial, gateway::Seat seat) {
  const auto& instance = *trial.session().instance(seat);
  const auto& server = instance.server();
  Finding finding{server.name, trial.trouble(seat)};
  if (!server.noise.empty()) {
    finding.warnings.push_back(fmt::format(
        "It writes other things than MCP on its stdout, which are skipped. Have it log to stderr: {}",
        logging::without_secrets(server.noise)));
  }
  if (const auto* credentials = server.credentials();
      credentials != nullptr && finding.trouble.find("needs a login") != std::string::npos) {
    if (const auto obstacle = auth::obstacle_to_login(credentials->account()); !obstacle.empty()) {
      finding.warnings.push_back("A login will fail, since " + obstacle);
    }
  }
  if (!finding.trouble.empty()) {
    for (const auto& line : server.last_words->lines)
      finding.last_words.push_back(logging::without_secrets(line));
    return finding;
  }
  finding.tools = instance.listing()->tools.size();
  finding.start_time = server.metrics.start_time;
  std::ranges::copy(instance.listing()->remarks, std::back_inserter(finding.warnings));
  std::ranges::copy(trial.session().catalogue()->idle_rules(seat), std::back_inserter(finding.warnings));
  return finding;
}

std::string as_json(const Finding& finding) {
  const auto list = [](const std::vector<std::string>& texts) {
    std::string items;
    for (const auto& text : texts) protocol::add_item(items, quote(text));
    return items;
  };
  return fmt::format(R"({{"name":"{}","ok":{},"tools":{},"problem":{},"warnings":[{}],"stderr":[{}]}})",
                     finding.server, finding.trouble.empty(), finding.tools,
                     finding.trouble.empty() ? "null" : quote(finding.trouble), list(finding.warnings),
                     list(finding.last_words));
}

void print(const Finding& finding) {
  if (finding.trouble.empty()) {
    manage::print_styled(Style::good,
                         fmt::format("ok    {}: {} tool{}, up in {}", finding.server, finding.tools,
                                     finding.tools == 1 ? "" : "s", config::to_text(finding.start_time)));
  } else {
    manage::print_styled(Style::bad, fmt::format("FAIL  {}: {}.", finding.server, finding.trouble));
  }
  for (const auto& warning : finding.warnings)
    manage::print_styled(Style::warning, "      warning: " + warning);
  for (const auto& line : finding.last_words) manage::print_styled(Style::plain, "      stderr: " + line);
}

// Empty if Redis can be used.
std::string trouble_with(const store::ClusterSettings& settings) try {
  store::ask_cluster(settings, [](store::Cluster& cluster, const store::OnReply& on_reply) {
    cluster.run("return 1", cluster.key("probe", ""), {}, on_reply);
  });
  return {};
} catch (const std::runtime_error& error) {
  return logging::without_secrets(error.what());
}

}  // namespace

ExitStatus doctor(const Options& options) {
  auto config = load_config(options);
  config.audit.reset();
  if (!options.name.empty()) {
    std::erase_if(config.servers, [&](const config::Server& server) { return server.name != options.name; });
    if (config.servers.empty()) {
      throw config::Error{fmt::format("{} has no server \"{}\" that is enabled in this folder.",
                                      config.file.string(), options.name)};
    }
  }
  if (config.servers.empty())
    manage::complain(config.file.string() + " has no servers that are enabled in this folder.");
  const auto cluster = config.cluster;
  manage::Trial trial{std::move(config), options.profile};
  trial.start_all();
  const auto redis_trouble = cluster ? trouble_with(*cluster) : "";

  bool all_well = redis_trouble.empty();
  std::string items;
  for (gateway::Seat seat = 0; seat < trial.session().seats(); ++seat) {
    const auto finding = examine(trial, seat);
    all_well = all_well && finding.trouble.empty();
    options.json ? protocol::add_item(items, as_json(finding)) : print(finding);
  }
  if (options.json) {
    manage::print(fmt::format(R"({{"servers":[{}],"redis_problem":{}}})", items,
                              redis_trouble.empty() ? "null" : quote(redis_trouble)));
  } else if (!redis_trouble.empty()) {
    manage::print_styled(Style::bad, fmt::format("FAIL  {}. Check cluster.redis.", redis_trouble));
  } else if (cluster) {
    manage::print_styled(Style::good, "ok    Redis at " + cluster->redis.text());
  }
  return all_well ? done : work_failed;
}

}  // namespace app
