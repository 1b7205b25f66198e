#include "gateway/search.hpp"

#include <algorithm>
#include <array>
#include <boost/regex/pending/unicode_iterator.hpp>
#include <cmath>
#include <numeric>
#include <set>

namespace gateway {
namespace {

constexpr float saturation = 1.2F;      // BM25's k1
constexpr float length_weight = 0.75F;  // BM25's b
constexpr std::size_t longest_query = 1000;

// Thai, kana, Han and Hangul.
bool is_unspaced(char32_t code) {
  return (code >= 0xE00 && code <= 0xE7F) || (code >= 0x3040 && code <= 0x9FFF) ||
         (code >= 0xAC00 && code <= 0xD7AF) || (code >= 0xF900 && code <= 0xFAFF) ||
         (code >= 0x20000 && code <= 0x3FFFF);
}

bool is_upper(char32_t code) { return code >= 'A' && code <= 'Z'; }
bool is_lower(char32_t code) { return code >= 'a' && code <= 'z'; }
bool is_letter(char32_t code) {
  return is_upper(code) || is_lower(code) || (code >= '0' && code <= '9') || (code >= 0xC0 && code < 0x2000);
}

// Latin-1, Greek and Cyrillic capitals lie at the same distance from their small letters as ASCII's.
char32_t lowered(char32_t code) {
  const bool is_capital = is_upper(code) || (code >= 0xC0 && code <= 0xDE) ||
                          (code >= 0x391 && code <= 0x3A9) || (code >= 0x410 && code <= 0x42F);
  return is_capital ? code + 0x20 : code;
}

std::string encoded(std::u32string_view codes) {
  using Bytes = boost::u32_to_u8_iterator<std::u32string_view::const_iterator>;
  return {Bytes{codes.begin()}, Bytes{codes.end()}};
}

// So that "creates", "created" and "creating" all meet "create".
std::string stem_of(std::string word) {
  const auto drop = [&](std::string_view ending) {
    const bool has_it = word.size() >= ending.size() + 3 && word.ends_with(ending);
    if (has_it) word.resize(word.size() - ending.size());
    return has_it;
  };
  if (drop("ies")) word += 'y';
  if (!word.ends_with("ss") && !word.ends_with("us")) drop("s");
  if (!drop("ing") && !drop("ed")) drop("e");
  if (word.size() > 3 && word.back() == word[word.size() - 2] && word.back() >= 'a') word.pop_back();
  return word;
}

}  // namespace

std::vector<std::string> terms_of(std::string_view text) try {
  using Codes = boost::u8_to_u32_iterator<std::string_view::const_iterator, char32_t>;
  const std::u32string codes{Codes{text.begin(), text.begin(), text.end()},
                             Codes{text.end(), text.begin(), text.end()}};
  std::vector<std::string> terms;
  std::u32string word;
  const auto end_word = [&] {
    if (!word.empty()) terms.push_back(stem_of(encoded(word)));
    word.clear();
  };
  for (std::size_t at = 0; at < codes.size(); ++at) {
    const auto code = codes[at];
    const auto next = codes[at + 1];  // NUL at the end
    if (is_unspaced(code) || !is_letter(code)) {
      end_word();
      if (is_unspaced(code)) terms.push_back(encoded({&codes[at], 1}));
      if (is_unspaced(code) && is_unspaced(next)) terms.push_back(encoded({&codes[at], 2}));
      continue;
    }
    // "getURLPath" is get, url and path; "URLs" is one word.
    if (at > 0 && is_upper(code) && (is_lower(codes[at - 1]) || (is_lower(next) && next != 's'))) end_word();
    word += lowered(code);
  }
  end_word();
  return terms;
} catch (const std::out_of_range&) {
  return {};  // a lone surrogate
}

SearchIndex::SearchIndex(const std::vector<Document>& documents) : size_{documents.size()} {
  // BM25F: a term counts for more in the name, and for less in a field that is longer than usual.
  const std::array<std::pair<std::string Document::*, float>, 3> fields{
      {{&Document::name, 3.0F}, {&Document::description, 1.0F}, {&Document::parameters, 0.4F}}};
  std::vector<std::unordered_map<std::string, float>> frequencies(size_);
  for (const auto& [field, weight] : fields) {
    std::vector<std::vector<std::string>> terms(size_);
    float total = 1;
    for (std::size_t place = 0; place < size_; ++place)
      total += static_cast<float>((terms[place] = terms_of(documents[place].*field)).size());
    for (std::size_t place = 0; place < size_; ++place) {
      const auto relative_length = static_cast<float>(terms[place].size() * size_) / total;
      for (auto& term : terms[place])
        frequencies[place][std::move(term)] += weight / (1 - length_weight + length_weight * relative_length);
    }
  }
  for (std::uint32_t place = 0; place < size_; ++place) {
    for (const auto& [term, frequency] : frequencies[place])
      postings_[term].push_back({place, frequency / (saturation + frequency)});
  }
  for (auto& [term, postings] : postings_) {
    const auto having = static_cast<float>(postings.size());
    const auto rarity = std::log(1 + (static_cast<float>(size_) - having + 0.5F) / (having + 0.5F));
    for (auto& posting : postings) posting.score *= rarity;
  }
}

std::vector<std::size_t> SearchIndex::find(std::string_view query, std::size_t most) const {
  const auto terms = terms_of(
      query.substr(0, query.size() > longest_query ? query.rfind(' ', longest_query) : query.size()));
  std::vector<float> scores(size_);
  for (const auto& term : std::set<std::string>{terms.begin(), terms.end()}) {
    const auto found = postings_.find(term);
    if (found == postings_.end()) continue;
    for (const auto [document, score] : found->second) scores[document] += score;
  }
  std::vector<std::size_t> places;
  for (std::size_t place = 0; place < size_; ++place) {
    if (scores[place] > 0) places.push_back(place);
  }
  const auto end = places.begin() + static_cast<std::ptrdiff_t>(std::min(most, places.size()));
  std::ranges::partial_sort(places, end, {},
                            [&](std::size_t place) { return std::pair{-scores[place], place}; });
  places.erase(end, places.end());
  return places;
}

}  // namespace gateway
