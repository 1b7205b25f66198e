#include "protocol/peer.hpp"

#include <array>

#include "protocol/compose.hpp"
#include "protocol/splice.hpp"

namespace protocol {
namespace {

constexpr std::array<std::string_view, 8> level_names{"debug", "info",     "notice", "warning",
                                                      "error", "critical", "alert",  "emergency"};

std::string narrowed(Json capabilities, bool with_roots, bool with_tasks) {
  Splice offer{capabilities.text()};
  for (const auto& member : capabilities.members()) {
    if ((member.key.is("roots") && !with_roots) || (member.key.is("tasks") && !with_tasks))
      offer.remove(member);
    if (member.key.is("extensions") && !with_tasks) offer.remove(member.value.member(tasks_extension));
  }
  return offer.str();
}

}  // namespace

std::string_view name_of(LogLevel level) { return level_names[static_cast<std::size_t>(level)]; }

std::optional<LogLevel> log_level_named(Json name) {
  for (std::size_t index = 0; name && index < level_names.size(); ++index) {
    if (name.is(level_names[index])) return static_cast<LogLevel>(index);
  }
  return std::nullopt;
}

Peer::Peer(Json capabilities, Json info, bool sessions)
    : info_{info.is_object() ? info.text() : own_info}, sessions_{sessions} {
  if (!capabilities.is_object()) capabilities = Json{"{}"};
  for (const bool roots : {false, true}) {
    for (const bool tasks : {false, true})
      offers_[roots ? 1 : 0][tasks ? 1 : 0] = narrowed(capabilities, roots, tasks);
  }
  const auto members = capabilities.members();
  const auto sampling = find(members, "sampling").value;
  const auto elicitation = find(members, "elicitation").value;
  roots_ = find(members, "roots").value.is_object();
  sampling_ = sampling.is_object();
  sampling_tools_ = sampling["tools"].is_object();
  url_elicitation_ = elicitation["url"].is_object();
  form_elicitation_ = elicitation.is_object() && (elicitation["form"].is_object() || !url_elicitation_);
  tasks_extension_ = find(members, "extensions").value[tasks_extension].is_object();
}

std::string_view Peer::lacks(Method question, Json params) const {
  switch (question) {
    case Method::roots_list: return roots_ ? "" : R"({"roots":{}})";
    case Method::sample:
      if (!sampling_) return R"({"sampling":{}})";
      return sampling_tools_ || !params["tools"] ? "" : R"({"sampling":{"tools":{}}})";
    case Method::elicit:
      if (params["mode"].is("url")) return url_elicitation_ ? "" : R"({"elicitation":{"url":{}}})";
      return form_elicitation_ ? "" : R"({"elicitation":{}})";
    default: return "";
  }
}

}  // namespace protocol
