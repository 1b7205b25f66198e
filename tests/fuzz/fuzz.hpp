// What the fuzz targets share. Each defines check(), which libFuzzer calls with every input.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <cstdlib>
#include <random>
#include <string_view>
#include <vector>

#include "rpc/assembler.hpp"

void check(std::string_view input);

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  check({reinterpret_cast<const char*>(bytes), size});
  return 0;
}

inline void require(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "It does not hold that {}.\n", what);
  std::abort();
}

// Choices that follow from the input, so that a finding can be repeated.
class Dice {
 public:
  explicit Dice(std::string_view input) : engine_{std::hash<std::string_view>{}(input)} {}
  std::size_t below(std::size_t bound) { return engine_() % bound; }

 private:
  std::minstd_rand engine_;
};

// Takes the first line off the input.
inline std::string take_line(std::string_view& input) {
  const auto line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(line.size() + 1, input.size()));
  return std::string{line};
}

// As a stream might deliver it, each piece in a buffer of its own.
inline void in_pieces(std::string_view input, const auto& on_piece) {
  for (Dice dice{input}; !input.empty();) {
    const protocol::Buffer piece{input.substr(0, 1 + dice.below(dice.below(2) == 0 ? 4 : 200))};
    input.remove_prefix(piece.size());
    on_piece(piece.view());
  }
}

// Writes down all that it is told.
template <class Sink>
struct Transcript : Sink {
  void on_message(const protocol::Message& message) final { told.emplace_back(message.text()); }
  void on_unreadable(const protocol::Remnant& remnant) final {
    told.push_back(
        fmt::format("{} {} {} {}", describe(remnant.flaw), remnant.id(), remnant.head, remnant.tail));
  }

  std::vector<std::string> told;
};
