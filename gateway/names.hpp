// The names that clients see.
#pragma once

#include <string>
#include <string_view>

namespace gateway {

// "prefix__name", whether or not clients would take it.
std::string joined_name(std::string_view prefix, std::string_view name);

bool is_fit_name(std::string_view name, std::size_t longest);

// For a name that is unfit or collides: what can be kept of it, and a hash of the server and the name.
// It depends on nothing else, so it is the same on every run.
std::string hashed_name(std::string_view server, std::string_view prefix, std::string_view name,
                        std::size_t longest);

// Whether either of those could give this name.
bool may_have_prefix(std::string_view shown, std::string_view prefix, std::size_t longest);

}  // namespace gateway
