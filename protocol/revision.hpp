// The revisions of MCP. Only the edges, front/ and upstream/, know them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace protocol {

enum class Revision : std::uint8_t { v2024_11_05, v2025_03_26, v2025_06_18, v2025_11_25, v2026_07_28 };

inline constexpr std::array<std::string_view, 5> revision_names{"2024-11-05", "2025-03-26", "2025-06-18",
                                                                "2025-11-25", "2026-07-28"};

// The last revision that opens with `initialize`, and the one that has no handshake.
inline constexpr Revision last_handshake_revision = Revision::v2025_11_25;
inline constexpr Revision stateless_revision = Revision::v2026_07_28;

constexpr std::string_view name_of(Revision revision) {
  return revision_names[static_cast<std::size_t>(revision)];
}

constexpr std::optional<Revision> handshake_revision_named(std::string_view name) {
  for (std::size_t index = 0; index <= static_cast<std::size_t>(last_handshake_revision); ++index) {
    if (revision_names[index] == name) return static_cast<Revision>(index);
  }
  return std::nullopt;
}

}  // namespace protocol
