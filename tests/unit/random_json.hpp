// Seeded JSON text, with every kind of token and white space.
#pragma once

#include <initializer_list>
#include <random>
#include <string>

class RandomJson {
 public:
  explicit RandomJson(unsigned seed) : random_{seed} {}

  std::size_t below(std::size_t bound) { return random_() % bound; }
  std::string one_of(std::initializer_list<const char*> choices) {
    return choices.begin()[below(choices.size())];
  }

  std::string value(int depth) {
    const auto kind = below(depth > 0 ? 5 : 3);
    if (kind == 0) return one_of({"true", "false", "null"});
    if (kind == 1) return one_of({"0", "-0", "12", "1.10", "-3.5e+2", "7E-1", "9007199254740993"});
    if (kind == 2)
      return one_of({R"("")", R"("a,b")", R"("\"}")", R"("\\")", R"("\u00e9\n")", "\"日本\"", R"("[:")"});
    return container(kind == 3, depth);
  }

  std::string container(bool is_object, int depth) {
    std::string text = is_object ? "{" : "[";
    for (std::size_t index = 0, count = below(5); index < count; ++index) {
      text += (index > 0 ? "," : "") + space();
      if (is_object) text += "\"k" + std::to_string(index) + '"' + space() + ':' + space();
      text += value(depth - 1) + space();
    }
    return text + space() + (is_object ? '}' : ']');
  }

 private:
  std::string space() { return one_of({"", "", "", " ", "\t", "\r\n"}); }

  std::mt19937 random_;
};
