// `install`: gives an app its one entry.
#pragma once

#include <optional>

#include "manage/apps.hpp"

namespace manage {

struct Wish {
  const App& app;
  os::Path config;                     // absolute
  std::optional<std::string> profile;  // default: the one named after the app, if there is one
  std::string url;                     // empty for stdio
  bool for_project;
  bool replace;
  bool dry_run;
};

// Returns false, having changed nothing, if one of the app's guards would be lost. Throws config::Error.
bool install(const Wish& wish);

}  // namespace manage
