// Expands ${...} in the config's strings, and resolves its paths.
#pragma once

#include <string>
#include <vector>

#include "config/table.hpp"

namespace config {

// Whether every child gets this variable: programs need it, and it is no secret.
bool is_always_inherited(const std::string& name);

class Variables {
 public:
  enum class Secrecy : std::uint8_t { open, expansions, whole };

  // Reads the top-level `env_file`.
  Variables(Table& root, os::Path config_folder);

  // What a value lacks here, such as an unset variable, is no error in the config: it is kept for
  // take_problem(), and stops only what needs that value.
  std::string expand(const Table& table, const std::string& key, std::string_view text, Secrecy secrecy);
  std::optional<std::string> string(Table& table, const std::string& key, Secrecy secrecy);
  std::optional<os::Path> path(Table& table, const std::string& key);
  os::Environment env_file(Table& table);

  // Relative to the config's folder.
  os::Path resolve(const std::string& path) const;
  static std::string with_home(const std::string& text);

  void note_problem(std::string problem);
  bool has_problem() const { return !problem_.empty(); }
  std::string take_problem() { return std::exchange(problem_, {}); }

  // Throws Error for it. Outside a server or a client there is nothing smaller to stop than the gateway.
  void refuse_problem(const Table& table);

  void keep_secret(const std::string& value);
  const std::vector<std::string>& secrets() const { return secrets_; }
  const std::vector<os::Path>& sources() const { return sources_; }
  const std::set<std::string>& names_used() const { return names_used_; }
  const os::Path& project() const { return project_; }

 private:
  std::string value_of(const Table& table, const std::string& key, std::string reference, bool secret);

  os::Path folder_;
  os::Path project_;
  os::Environment values_ = os::environment();
  std::string env_file_problem_;
  std::string problem_;
  std::vector<std::string> secrets_;
  std::vector<os::Path> sources_;
  std::set<std::string> names_used_;
  os::Environment from_file_;
};

}  // namespace config
