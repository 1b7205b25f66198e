#include "manage/difference.hpp"

#include <fmt/format.h>

#include <vector>

#include "manage/terminal.hpp"
#include "rpc/lines.hpp"

namespace manage {
namespace {

using Lines = std::vector<std::string_view>;

constexpr std::size_t context = 3;
constexpr std::size_t most_cells = 16 << 20;

struct Step {
  char mark;
  std::string_view line;
};

Lines lines_of(std::string_view text) {
  Lines lines;
  const auto rest = rpc::split_lines(text, [&](std::string_view line) { lines.push_back(line); });
  if (!rest.empty()) lines.push_back(rest);
  return lines;
}

// By the longest common subsequence of what lies between the common start and the common end. Where that
// is too much to tabulate, it is all shown as replaced.
std::vector<Step> steps_between(const Lines& old_lines, const Lines& new_lines) {
  const std::size_t same_start = std::ranges::mismatch(old_lines, new_lines).in1 - old_lines.begin();
  auto old_end = old_lines.size();
  auto new_end = new_lines.size();
  for (; std::min(old_end, new_end) > same_start && old_lines[old_end - 1] == new_lines[new_end - 1];
       --old_end)
    --new_end;

  const auto width = new_end - same_start + 1;
  const auto cells = (old_end - same_start + 1) * width;
  std::vector<std::uint16_t> common(cells <= most_cells ? cells : 0);
  const auto place = [&](std::size_t was, std::size_t is) {
    return (was - same_start) * width + is - same_start;
  };
  for (auto was = old_end; !common.empty() && was-- > same_start;) {
    for (auto is = new_end; is-- > same_start;) {
      common[place(was, is)] = old_lines[was] == new_lines[is]
                                   ? common[place(was + 1, is + 1)] + 1
                                   : std::max(common[place(was + 1, is)], common[place(was, is + 1)]);
    }
  }

  std::vector<Step> steps;
  for (std::size_t was = 0, is = 0; was < old_lines.size() || is < new_lines.size();) {
    const bool has_old = was < old_end;
    const bool has_new = is < new_end;
    if ((!has_old && !has_new) || (has_old && has_new && old_lines[was] == new_lines[is])) {
      steps.push_back({' ', old_lines[was++]});
      ++is;
    } else if (has_old &&
               (!has_new || common.empty() || common[place(was + 1, is)] >= common[place(was, is + 1)])) {
      steps.push_back({'-', old_lines[was++]});
    } else {
      steps.push_back({'+', new_lines[is++]});
    }
  }
  return steps;
}

}  // namespace

std::string difference(std::string_view before, std::string_view after) {
  const auto steps = steps_between(lines_of(before), lines_of(after));
  std::vector<bool> is_shown(steps.size());
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (steps[at].mark == ' ') continue;
    for (auto near = at - std::min(at, context); near <= std::min(at + context, steps.size() - 1); ++near)
      is_shown[near] = true;
  }

  std::string text;
  std::size_t was = 1;
  std::size_t is = 1;
  for (std::size_t at = 0; at < steps.size();) {
    const auto first_old = was;
    const auto first_new = is;
    const bool shown = is_shown[at];
    std::string hunk;
    for (; at < steps.size() && is_shown[at] == shown; ++at) {
      was += steps[at].mark != '+' ? 1 : 0;
      is += steps[at].mark != '-' ? 1 : 0;
      if (shown) hunk += fmt::format("{}{}\n", steps[at].mark, steps[at].line);
    }
    if (shown)
      text +=
          fmt::format("@@ -{},{} +{},{} @@\n{}", first_old, was - first_old, first_new, is - first_new, hunk);
  }
  return text;
}

void print_difference(std::string_view title, std::string_view difference) {
  print_styled(Style::bold, title);
  rpc::split_lines(difference, [](std::string_view line) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    print_styled(line.starts_with('+')   ? Style::good
                 : line.starts_with('-') ? Style::bad
                                         : Style::plain,
                 line);
  });
}

}  // namespace manage
