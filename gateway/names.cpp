#include "gateway/names.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include "protocol/names.hpp"

namespace gateway {
namespace {

constexpr std::size_t hash_length = 7;  // an underscore and six digits

// A long prefix must leave room for some of the name.
std::string_view kept_of_prefix(std::string_view prefix, std::size_t longest) {
  return prefix.substr(0, longest / 3);
}

}  // namespace

std::string joined_name(std::string_view prefix, std::string_view name) {
  return std::string{prefix}.append(prefix.empty() ? "" : "__").append(name);
}

bool is_fit_name(std::string_view name, std::size_t longest) {
  return name.size() <= longest && protocol::is_plain_name(name);
}

std::string hashed_name(std::string_view server, std::string_view prefix, std::string_view name,
                        std::size_t longest) {
  std::string plain;
  for (const char letter : name) {
    if (protocol::is_plain(letter) || !plain.ends_with('_'))
      plain += protocol::is_plain(letter) ? letter : '_';
  }
  auto readable = joined_name(prefix, plain);
  if (readable.size() > longest - hash_length) {
    readable = joined_name(kept_of_prefix(prefix, longest), plain).substr(0, longest - hash_length);
  }
  const auto identity = fmt::format("{}/{}", server, name);
  const auto hash = crc32_z(0, reinterpret_cast<const Bytef*>(identity.data()), identity.size());
  return fmt::format("{}_{:06x}", readable, hash & 0xFFFFFFU);
}

bool may_have_prefix(std::string_view shown, std::string_view prefix, std::size_t longest) {
  return shown.starts_with(joined_name(prefix, "")) ||
         shown.starts_with(joined_name(kept_of_prefix(prefix, longest), ""));
}

}  // namespace gateway
