// The servers of gateway.toml as they are written, for comparing apps' entries with them.
#pragma once

#include "manage/entries.hpp"
#include "os/self.hpp"

namespace manage {

class Servers {
 public:
  explicit Servers(const Document& config);

  // Those that start the same program, or reach the same URL, in the same way. Its namesakes come first.
  Strings identical_to(const Entry& entry) const;
  // Empty if it is for everywhere.
  std::vector<os::Path> projects(const std::string& server) const;
  // Whether the server is there wherever the entry is.
  bool covers(const std::string& server, const Entry& entry) const;

  os::Path env_file;
  os::Environment secrets;  // its content

 private:
  os::Path resolve(const std::string& path) const;
  std::string identity(const Object& settings) const;

  const Document& config_;
};

// An entry's name, made fit for a server.
std::string fit_name(const std::string& name);
// The name that `import` makes from a server's stem when that is taken. `number` counts from 1.
std::string variant_name(const std::string& stem, const App& app, int number);
// The reverse. Any other name is its own stem.
std::string stem_of(const std::string& server);

}  // namespace manage
