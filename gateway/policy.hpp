// The one place that decides what a client may see and use. Lists, calls, completion, search and the
// command line all act on its verdicts.
//
// Every rule goes by the server's key and the tool's own name, so no new name can slip past one.
#pragma once

#include "gateway/arguments.hpp"
#include "gateway/setup.hpp"
#include "upstream/listing.hpp"

namespace gateway {

// The terms on which a tool or a prompt is offered.
struct Terms {
  std::optional<std::string> hidden_by;  // the rule, in words
  std::optional<std::string> new_name;
  std::optional<std::string> new_description;
  std::vector<const config::Rate*> rates;
  std::vector<ArgumentCheck> arguments;
  // The verdict rests on the definition, so a listing from an earlier run will not do for a call.
  bool needs_fresh_listing = false;
};

Terms judge_tool(const Setup& setup, Seat seat, const upstream::Entry& tool);
Terms judge_prompt(const Setup& setup, Seat seat, const upstream::Entry& prompt);
bool hides_uri(const Setup& setup, Seat seat, std::string_view uri);

// A table under servers.NAME.tools that matches no tool is a typo, which may leave the tool that was
// meant unguarded. It hides all of the server's tools. Nothing if there is none.
std::optional<std::string> find_typo(const config::Server& rules, const upstream::Listing& listing);

// Whether the profile can admit anything of the server, and whether it admits some of its resources.
bool reaches(const config::Profile& profile, const std::string& server);
bool reaches_resources(const Setup& setup, Seat seat);

// Fills in the setup's rate, cap on calls and way of discovery from its profiles.
void combine_profiles(Setup& setup, bool has_neighbours);

}  // namespace gateway
