// Tells which strings in a config may be secrets. In doubt they are: hiding one too many costs little.
#pragma once

#include <functional>
#include <optional>

#include "manage/values.hpp"

namespace manage {

// The JSON with each such string replaced. `label` is its key, or the option before it.
using Replacer = std::function<std::string(const std::string& label, Json string)>;
std::string replace_secrets(Json value, const Replacer& replacer);

// A string of gateway.toml in pieces: text at the even positions, and ${...} at the odd ones.
Strings pieces_of(std::string_view text);

struct Default {
  std::string variable;
  std::string value;
};
// For a ${NAME:-default} whose default is a secret.
std::optional<Default> secret_default(const std::string& label, const std::string& reference);

// Text from a file with this content, with *** for each secret.
std::string masked(std::string text, Json content);

}  // namespace manage
