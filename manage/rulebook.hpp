// How each app names an MCP tool in its rules, and where it keeps them.
#pragma once

#include "manage/apps.hpp"
#include "manage/values.hpp"

namespace manage {

struct Rulebook {
  struct List {
    Keys keys;
    bool restricts;
  };

  std::string (*spell)(const std::string& server, const std::string& tool);
  bool (*matches)(const std::string& rule, const std::string& server, const std::string& tool);
  bool has_globs;  // for a part of a server's tools
  std::vector<List> lists;
  os::Path project_folder;
  Strings files;                  // in the app's folder, and in that of each project
  std::vector<os::Path> managed;  // files, or folders of them, that are not the user's to edit
  bool may_edit = true;
};

// Null for an app that keeps no such rules in files.
const Rulebook* rulebook_of(const App& app);

}  // namespace manage
