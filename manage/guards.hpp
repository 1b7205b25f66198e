// An app's rules go by a tool's name, which changes behind the gateway. This adds the new names to them.
#pragma once

#include "manage/entries.hpp"

namespace manage {

// One server, as the gateway would offer it to the app.
struct Offer {
  struct Tool {
    std::string own;
    std::string shown;
    bool is_hidden;
  };

  std::string server;
  std::string prefix;
  std::string trouble;  // why its tools are not known
  std::vector<Tool> tools{};
  std::set<os::Path> folders{};         // the projects in which it is served
  std::vector<const Entry*> entries{};  // the app's own that are identical to it
};

struct Move {
  const App& app;
  bool is_for_project;
  std::set<os::Path> projects;
  std::vector<Offer> offers{};
  bool searches = false;  // every tool is then called as call_tool
};

// Edits the app's settings in the draft, and `gateway`, which is the entry to be. Returns a sentence for
// each restriction that cannot be carried.
Strings carry_guards(const Move& move, Draft& draft, Object& gateway);

}  // namespace manage
