// Judges a call's arguments by the rules under `args`, as the server will decode them.
//
// What cannot be judged is refused: a value that is missing, empty of elements or of another type, or a
// key that stands twice or in another letter case.
#pragma once

#include "config/policy.hpp"
#include "protocol/splice.hpp"
#include "upstream/listing.hpp"

namespace gateway {

struct Refusal {
  std::string rule;  // its key in the config
  std::string text;  // for the model: what to do instead
};

// A path whose links have yet to be followed.
struct PathToResolve {
  std::filesystem::path path;
  std::filesystem::path folder;
  Refusal refusal;

  // It reads the disk.
  bool stays_inside() const;
};

class ArgumentCheck {
 public:
  // Nothing if the tool's schema has no such argument.
  static std::optional<ArgumentCheck> bind(const config::ArgumentRule& rule, const upstream::Entry& tool);

  const config::ArgumentRule& rule() const { return *rule_; }

  // Fixed values are put in by `edits`, and the paths that pass `under` are added to `paths`.
  struct Findings {
    protocol::Splice& edits;
    std::vector<PathToResolve>& paths;
    std::size_t elements = 0;  // of the arrays so far
  };
  std::optional<Refusal> judge(protocol::Json arguments, Findings& findings) const;

 private:
  explicit ArgumentCheck(const config::ArgumentRule& rule) : rule_{&rule} {}

  std::optional<Refusal> judge_field(protocol::Json object, std::size_t step, Findings& findings) const;
  std::optional<Refusal> judge_each(protocol::Json value, std::size_t step, int list_depth,
                                    Findings& findings) const;
  std::optional<Refusal> judge_value(protocol::Json value, Findings& findings) const;
  Refusal refusal(std::string_view test, std::string_view demand) const;

  const config::ArgumentRule* rule_;
  std::vector<int> list_depths_;  // for each step of the path, how many arrays deep the schema lets it be
};

// Takes the arguments that are fixed out of a tool's input schema.
void remove_fixed(const std::vector<ArgumentCheck>& checks, const upstream::Entry& tool,
                  protocol::Splice& definition);

}  // namespace gateway
