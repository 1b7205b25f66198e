// What one of an app's rules must say once the tools that it names are behind the gateway.
#pragma once

#include "manage/guards.hpp"
#include "manage/rulebook.hpp"

namespace manage {

// Stands for a tool that a server may have one day.
inline const std::string any_tool = "0any0tool0";

class Renaming {
 public:
  // A server under one name that the app may know it by. Only an identical entry passes on a permission,
  // but a namesake is enough for a restriction.
  struct Alias {
    const Offer* offer;
    std::string name;
    bool is_identical;
  };

  Renaming(const Move& move, const Rulebook& book, Strings& refusals)
      : move_{move}, book_{book}, refusals_{refusals} {}

  // The rules to come are that project's, or the user's if it is empty.
  void look_from(const os::Path& project);
  const std::vector<Alias>& aliases() const { return aliases_; }
  // What the names of the server's tools start with, before and after the move.
  std::string old_start(const Alias& alias) const;
  std::string new_start(const Alias& alias) const;

  // The rules that say of the new names what this one says of the old.
  Strings counterparts(const std::string& whole_rule, bool restricts);
  // A hook's matcher with the new names beside the old.
  std::string widened(const std::string& matcher);
  // For a restriction that concerns the server.
  void check_carriable(const std::string& rule, const Offer& offer);
  void refuse(const std::string& rule, std::string_view why);

  os::Path file;  // whose rules these are

 private:
  bool is_wider(const std::string& glob, const std::string& rule, const Alias& alias) const;

  const Move& move_;
  const Rulebook& book_;
  Strings& refusals_;
  std::vector<Alias> aliases_;
};

}  // namespace manage
