// Checks of the scalar tokens that the walk leaves unread.
//
// simdjson checks a scalar only by converting it, and its conversions refuse valid JSON: 30-digit
// integers, 1e999, lone surrogates.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace protocol::tokens {

// A state machine whose row for each byte packs the next state of every state, six bits each, so that
// a step is one shift and no branch. A state's value is its place in the row.
class Machine {
 public:
  static constexpr unsigned rejected = 0;
  static constexpr unsigned state(unsigned number) { return number * 6; }

  constexpr void on(unsigned from, std::string_view bytes, unsigned to) {
    for (const char byte : bytes) set(static_cast<unsigned char>(byte), from, to);
  }
  constexpr void on_any(unsigned from, unsigned to) {
    for (std::size_t byte = 0; byte < rows_.size(); ++byte) set(byte, from, to);
  }
  constexpr unsigned run(unsigned from, std::string_view bytes) const {
    std::uint64_t now = from;
    for (const char byte : bytes) now = step(now, byte);
    return state_in(now);
  }

  // Each step waits for the one before, so four stretches of `length` bytes go almost as fast as one.
  constexpr std::array<unsigned, 4> run_side_by_side(std::array<unsigned, 4> from, const char* bytes,
                                                     std::size_t length) const {
    std::uint64_t first = from[0], second = from[1], third = from[2], fourth = from[3];
    for (const char* next = bytes; next != bytes + length; ++next) {
      first = step(first, next[0]);
      second = step(second, next[length]);
      third = step(third, next[2 * length]);
      fourth = step(fourth, next[3 * length]);
    }
    return {state_in(first), state_in(second), state_in(third), state_in(fourth)};
  }

 private:
  static constexpr unsigned state_in(std::uint64_t row) { return row & 63U; }
  constexpr std::uint64_t step(std::uint64_t row, char byte) const {
    return rows_[static_cast<unsigned char>(byte)] >> state_in(row);
  }

  constexpr void set(std::size_t byte, unsigned from, unsigned to) {
    rows_[byte] = (rows_[byte] & ~(std::uint64_t{63} << from)) | (std::uint64_t{to} << from);
  }
  std::array<std::uint64_t, 256> rows_{};
};

// The first stage of simdjson has checked a string's encoding and control characters.
inline bool valid_escapes(std::string_view text) {
  constexpr auto plain = Machine::state(1);
  static constexpr auto machine = [] {
    constexpr auto escape = Machine::state(2);
    Machine made;
    made.on_any(plain, plain);
    made.on(plain, "\\", escape);
    made.on(escape, "\"\\/bfnrt", plain);
    made.on(escape, "u", Machine::state(3));
    for (unsigned digit = 3; digit <= 6; ++digit) {
      made.on(Machine::state(digit), "0123456789abcdefABCDEF", digit < 6 ? Machine::state(digit + 1) : plain);
    }
    return made;
  }();

  // Escapes come in crowds or not at all: skip to the next one, then step through a block.
  constexpr std::size_t longest_stretch = 512;
  constexpr std::size_t longest_escape = 6;
  auto now = plain;
  while (text.size() >= 4 * longest_escape) {
    const auto length = std::min(text.size() / 4, longest_stretch);
    // The state at a place follows from the bytes just before it, and any backslashes before those.
    const auto state_at = [&](std::size_t place) {
      const auto start = place > longest_escape ? text.find_last_not_of('\\', place - longest_escape) + 1 : 0;
      return machine.run(start == 0 ? now : plain, text.substr(start, place - start));
    };
    const auto ends = machine.run_side_by_side(
        {now, state_at(length), state_at(2 * length), state_at(3 * length)}, text.data(), length);
    if (std::ranges::count(ends, Machine::rejected) > 0) return false;
    now = ends.back();
    text.remove_prefix(now == plain ? std::min(text.find('\\', 4 * length), text.size()) : 4 * length);
  }
  return machine.run(now, text) == plain;
}

inline bool valid_number(std::string_view text) {
  constexpr auto start = Machine::state(1);
  constexpr auto zero = Machine::state(6);  // this one and those after it end a number
  static constexpr auto machine = [] {
    constexpr auto minus = Machine::state(2);
    constexpr auto point = Machine::state(3);
    constexpr auto letter_e = Machine::state(4);
    constexpr auto exponent_sign = Machine::state(5);
    constexpr auto whole = Machine::state(7);
    constexpr auto fraction = Machine::state(8);
    constexpr auto exponent = Machine::state(9);
    constexpr std::string_view digits = "0123456789";
    Machine made;
    made.on(start, "-", minus);
    for (const auto from : {start, minus, whole}) made.on(from, digits, whole);
    for (const auto from : {start, minus}) made.on(from, "0", zero);
    for (const auto from : {zero, whole}) made.on(from, ".", point);
    for (const auto from : {point, fraction}) made.on(from, digits, fraction);
    for (const auto from : {zero, whole, fraction}) made.on(from, "eE", letter_e);
    made.on(letter_e, "+-", exponent_sign);
    for (const auto from : {letter_e, exponent_sign, exponent}) made.on(from, digits, exponent);
    return made;
  }();
  return machine.run(start, text) >= zero;
}

inline bool valid_atom(std::string_view text) {
  return valid_number(text) || text == "true" || text == "false" || text == "null";
}

}  // namespace protocol::tokens
