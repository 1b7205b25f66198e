// Finds tools by words: BM25 over their names, descriptions and parameters.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace gateway {

// Words in lower case and without their endings. It splits camelCase and snake_case, and gives each
// character and each pair of them in scripts that have no spaces.
std::vector<std::string> terms_of(std::string_view text);

class SearchIndex {
 public:
  struct Document {
    std::string name;
    std::string description;
    std::string parameters;
  };

  explicit SearchIndex(const std::vector<Document>& documents);

  // The places of the best documents, best first.
  std::vector<std::size_t> find(std::string_view query, std::size_t most) const;

 private:
  struct Posting {
    std::uint32_t document;
    float score;
  };

  std::size_t size_;
  std::unordered_map<std::string, std::vector<Posting>> postings_;
};

}  // namespace gateway
