// Typed reading of one TOML table. The only user of toml++.
#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "config/config.hpp"

namespace config {

// A [header] or a key's value, and where it stands in the text. A header has only a beginning.
struct Statement {
  std::vector<std::string> keys;
  bool is_header = false;
  std::size_t begin = 0;
  std::size_t end = 0;
};

// Every reader throws Error for a value of the wrong kind. Keys that were never asked for are unknown,
// so the code that reads a table is also its schema.
class Table {
 public:
  // Throws Error if the text is not TOML.
  static Table parse(std::string_view text, const std::string& file_name);

  std::optional<std::string> string(const std::string& key);
  std::optional<bool> boolean(const std::string& key);
  std::optional<std::size_t> count(const std::string& key, std::size_t least, std::size_t most);
  std::optional<Duration> duration(const std::string& key);
  std::optional<std::size_t> size(const std::string& key, std::size_t most);
  std::optional<std::vector<std::string>> strings(const std::string& key);

  // Any value, as JSON.
  std::optional<std::string> json(const std::string& key);

  // These two are about the whole document, for those who edit it. A date reads as null.
  std::string whole_as_json() const;
  std::vector<Statement> statements(std::string_view parsed_text) const;

  // One of `names`, as the enumerator at the same position.
  template <class Enum>
  std::optional<Enum> choice(const std::string& key, std::initializer_list<std::string_view> names) {
    const auto index = position_in(key, names);
    return index ? std::optional{static_cast<Enum>(*index)} : std::nullopt;
  }

  // An empty table if the key is absent.
  Table table(const std::string& key);
  std::vector<Table> tables(const std::string& key);
  // For a table whose keys are the user's own names.
  std::vector<std::string> keys() const;
  bool has(const std::string& key) const;
  bool is_table(const std::string& key) const;
  bool is_boolean(const std::string& key) const;

  // Throws for the first key, here or in a table taken from here, that nothing asked for.
  void refuse_unknown_keys() const;

  const std::string& path() const;
  std::string path_of(const std::string& key) const;
  // "FILE:LINE" of the key, or of the table.
  std::string place(const std::string& key = {}) const;
  // `complaint` follows the key's name.
  [[noreturn]] void fail(const std::string& key, std::string_view complaint) const;

 private:
  struct State;
  explicit Table(std::shared_ptr<State> state) : state_{std::move(state)} {}

  std::optional<std::size_t> position_in(const std::string& key,
                                         std::initializer_list<std::string_view> names);
  using Units = std::initializer_list<std::pair<std::string_view, double>>;
  std::optional<double> quantity(const std::string& key, Units units, std::string_view example);

  std::shared_ptr<State> state_;
};

// Without a byte order mark. Throws Error if the file cannot be read or was saved as UTF-16.
std::string read_text(const os::Path& file);

}  // namespace config
