// What bench-echo serves and bench-load expects.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <string_view>

namespace bench {

inline constexpr std::string_view handshake_revision = "2025-11-25";
inline constexpr std::string_view stateless_revision = "2026-07-28";

inline constexpr std::string_view resource_uri = "bench://large";
inline constexpr std::size_t megabyte = 1'000'000;
inline constexpr std::size_t default_tools = 10;
inline constexpr std::size_t progress_notices = 1000;

// Whole copies only, so that no escape or character is cut.
inline std::string repeat(std::string_view piece, std::size_t size) {
  std::string text;
  while (text.size() + piece.size() <= size) text += piece;
  return text;
}

inline std::string plain_text(std::size_t size) { return repeat("some text ", size); }

inline std::string resource_text() { return plain_text(10 * megabyte); }

// A JSON array. A relay that rewrites numbers would lose the zero of 1.10.
inline std::string number_array() {
  return fmt::format("[{}0]", repeat("7,-273,1.10,0.0123456789,6.02e23,1700000000000,", megabyte));
}

}  // namespace bench
