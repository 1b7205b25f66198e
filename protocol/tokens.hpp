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
#include <utility>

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

  // Each step waits for the one before, so four stretches side by side go almost as fast as one. This takes
  // four from the front of the text. `restart` gives a place at or before another where the state is `home`.
  unsigned run_block(unsigned from, std::string_view& text, unsigned home, const auto& restart) const {
    constexpr std::size_t shortest_stretch = 16;
    constexpr std::size_t longest_stretch = 512;
    const auto length = std::min(text.size() / 4, longest_stretch);
    if (length < shortest_stretch) return run(from, std::exchange(text, {}));

    const auto state_at = [&](std::size_t place) -> std::uint64_t {
      const std::size_t start = restart(text, place);
      return run(start == 0 ? from : home, text.substr(start, place - start));
    };
    auto first = state_at(0), second = state_at(length), third = state_at(2 * length),
         fourth = state_at(3 * length);
    for (const char* next = text.data(); next != text.data() + length; ++next) {
      first = step(first, next[0]);
      second = step(second, next[length]);
      third = step(third, next[2 * length]);
      fourth = step(fourth, next[3 * length]);
    }
    text.remove_prefix(4 * length);
    return std::min({state_in(first), state_in(second), state_in(third)}) == rejected ? rejected
                                                                                      : state_in(fourth);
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

  // An escape has six bytes at most, and a run of backslashes starts with one.
  const auto restart = [](std::string_view bytes, std::size_t place) {
    return place > 6 ? bytes.find_last_not_of('\\', place - 6) + 1 : 0;
  };
  // Escapes come in crowds or not at all: skip to the next one, then step through a block.
  auto now = plain;
  while (!text.empty() && now != Machine::rejected) {
    if (now == plain) text.remove_prefix(std::min(text.find('\\'), text.size()));
    now = machine.run_block(now, text, plain, restart);
  }
  return now == plain;
}

namespace number {

constexpr auto start = Machine::state(1);
constexpr auto zero = Machine::state(6);  // this one and those after it end a number

inline constexpr auto machine = [] {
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
  for (const auto from : {start, zero, whole, fraction, exponent}) made.on(from, ", \t\r\n", start);
  return made;
}();

}  // namespace number

constexpr bool starts_number(char byte) { return byte == '-' || (byte >= '0' && byte <= '9'); }

inline bool valid_atom(std::string_view text) {
  return text == "true" || text == "false" || text == "null" ||
         number::machine.run(number::start, text) >= number::zero;
}

// Numbers with what simdjson has found between them: commas and white space.
inline bool valid_numbers(std::string_view text) {
  const auto restart = [](std::string_view bytes, std::size_t place) {
    return bytes.substr(0, place).rfind(',') + 1;
  };
  auto now = number::start;
  while (!text.empty()) now = number::machine.run_block(now, text, number::start, restart);
  return now == number::start || now >= number::zero;
}

}  // namespace protocol::tokens
