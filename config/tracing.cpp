#include "config/tracing.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/trim.hpp>
#include <sstream>

#include "config/server.hpp"
#include "protocol/json.hpp"
#include "protocol/names.hpp"

namespace config {
namespace {

std::string setting(const std::string& name) { return os::variable(("OTEL_" + name).c_str()).value_or(""); }

std::string exporter_setting(const std::string& name) {
  const auto own = setting("EXPORTER_OTLP_TRACES_" + name);
  return own.empty() ? setting("EXPORTER_OTLP_" + name) : own;
}

// "a=1,b=2", percent-encoded.
std::map<std::string, std::string> pairs_in(const std::string& text) {
  std::map<std::string, std::string> pairs;
  std::istringstream items{text};
  for (std::string item; std::getline(items, item, ',');) {
    const auto equals = item.find('=');
    if (equals == std::string::npos) continue;
    pairs[boost::trim_copy(item.substr(0, equals))] =
        rpc::percent_decoded(boost::trim_copy(item.substr(equals + 1)));
  }
  return pairs;
}

std::string with_signal_path(const std::string& base) {
  return base.empty() || base.ends_with("/v1/traces")
             ? base
             : base + (base.ends_with('/') ? "v1/traces" : "/v1/traces");
}

// An app may pass on variables that are meant for its own exporter, so one that is unusable here only turns
// tracing off.
std::optional<rpc::Url> url_from_environment() {
  const auto exporter = setting("TRACES_EXPORTER");
  if (exporter_setting("PROTOCOL") == "grpc" ||
      (!exporter.empty() && exporter.find("otlp") == std::string::npos))
    return std::nullopt;
  const auto whole = setting("EXPORTER_OTLP_TRACES_ENDPOINT");
  return rpc::Url::parse(whole.empty() ? with_signal_path(setting("EXPORTER_OTLP_ENDPOINT")) : whole);
}

}  // namespace

std::optional<metrics::TraceSettings> read_tracing(Table table, Variables& variables) {
  const auto given = variables.string(table, "otlp_url", Variables::Secrecy::open);
  metrics::TraceSettings settings{{},
                                  read_headers(table.table("headers"), variables),
                                  variables.path(table, "ca_file").value_or(exporter_setting("CERTIFICATE"))};
  const auto share = table.json("sample");
  variables.refuse_problem(table);
  const auto url = given ? rpc::Url::parse(with_signal_path(*given)) : url_from_environment();
  if (given && !url) table.fail("otlp_url", "must be an http:// or https:// URL");

  const auto sampler = setting("TRACES_SAMPLER");
  settings.follows_parent = share || sampler.empty() || sampler.starts_with("parentbased");
  if (sampler.ends_with("always_off")) settings.share = 0;
  if (sampler.ends_with("traceidratio"))
    settings.share = protocol::Json{setting("TRACES_SAMPLER_ARG")}.number().value_or(1);
  if (share) settings.share = protocol::Json{*share}.number().value_or(-1);
  if (share && (settings.share < 0 || settings.share > 1))
    table.fail("sample", "must be a number from 0 to 1");
  if (!url || setting("SDK_DISABLED") == "true") return std::nullopt;

  settings.url = *url;
  // The environment's credentials are for the environment's collector, where it names one.
  const auto other = url_from_environment();
  for (const auto& [name, value] :
       pairs_in(!other || other->same_origin(*url) ? exporter_setting("HEADERS") : "")) {
    if (protocol::is_header_name(name) && value.find_first_of("\r\n") == std::string::npos)
      settings.headers.emplace(name, value);
    variables.keep_secret(value);
  }
  settings.resource = pairs_in(setting("RESOURCE_ATTRIBUTES"));
  if (!setting("SERVICE_NAME").empty()) settings.resource["service.name"] = setting("SERVICE_NAME");
  settings.resource.insert({{"service.name", "mcp-gateway"}, {"service.version", MCP_GATEWAY_VERSION}});
  return settings;
}

}  // namespace config
