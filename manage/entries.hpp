// The servers that an app has, in the words of gateway.toml.
#pragma once

#include <set>

#include "manage/apps.hpp"
#include "manage/draft.hpp"

namespace manage {

struct Entry {
  // For messages: the app, the name and the project.
  std::string title() const;

  const App* app = nullptr;
  std::string name;
  os::Path file;
  Keys keys;
  os::Path project;    // empty: everywhere
  std::string source;  // as the app has it, in JSON

  Object settings{};  // for [servers.NAME], with its secrets still in it
  Object filter{};    // allow and deny
  bool enabled = true;
  bool is_gateway = false;
  bool is_replaced = false;  // `install --replace` has taken it out of its file
  std::string obstacle{};    // why the gateway cannot serve it
  Strings notes{};           // what is not carried over
};

// Fills in the rest from the app and the source.
void translate(Entry& entry);

// `project` is empty for the user's file.
std::vector<Entry> entries_in(const App& app, const Document& document, const os::Path& project);
// Applies the switches that an app keeps outside its entries.
void apply_switches(Entry& entry, Draft& draft);

// The working folder, and the projects that the app's own file lists.
std::set<os::Path> projects_of(const App& app, Draft& draft);
// Those in the user's files and in these projects.
std::vector<Entry> entries_of(const App& app, Draft& draft, const std::set<os::Path>& projects);

}  // namespace manage
