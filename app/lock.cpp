// `lock`: pins the definitions that the servers give now, after showing how they differ from the pinned ones.
#include <fmt/format.h>

#include <iostream>

#include "app/commands.hpp"
#include "config/pins.hpp"
#include "manage/difference.hpp"
#include "manage/terminal.hpp"
#include "manage/trial.hpp"

namespace app {
namespace {

// Some servers list a tool only to a client that can answer its questions.
constexpr std::string_view every_capability =
    R"({"sampling":{"tools":{}},"elicitation":{"form":{},"url":{}},"roots":{"listChanged":true},)"
    R"("tasks":{"requests":{"sampling":{"createMessage":{}},"elicitation":{"create":{}}}}})";

using Tools = config::Pins::mapped_type;

// At the first lock every definition is new, and they are better read in the file.
void show_changes(const std::string& server, const Tools& before, const Tools& after, bool is_first_lock) {
  for (const auto& [tool, definition] : after) {
    const auto pinned = before.find(tool);
    const bool is_new = pinned == before.end();
    if (!is_new && pinned->second == definition) continue;
    manage::print_difference(
        fmt::format("{}: {}__{}", is_new ? "new" : "changed", server, tool),
        is_first_lock ? "" : manage::difference(is_new ? "" : pinned->second, definition));
  }
  for (const auto& [tool, definition] : before) {
    if (!after.contains(tool)) manage::print_difference(fmt::format("gone: {}__{}", server, tool), "");
  }
}

bool is_confirmed(const os::Path& file) {
  if (!os::terminal_columns(STDIN_FILENO)) return true;
  os::write_to_stderr(fmt::format("Write {}? [y/N] ", file.string()));
  std::string answer;
  std::getline(std::cin, answer);
  return answer.starts_with('y') || answer.starts_with('Y');
}

}  // namespace

ExitStatus lock(const Options& options) {
  auto config = load_config(options);
  config.audit.reset();
  const auto file = config::lock_file_for(config.file);
  const auto before = config.pins;
  // A server that fails, or that belongs to another project, keeps its pins.
  auto pins = before.value_or(config::Pins{});
  bool had_trouble = false;
  {
    manage::Trial trial{std::move(config), std::nullopt, every_capability};
    trial.start_all();
    for (gateway::Seat seat = 0; seat < trial.session().seats(); ++seat) {
      if (!trial.trouble(seat).empty()) continue;
      const auto& instance = *trial.session().instance(seat);
      Tools tools;
      for (const auto& tool : instance.listing()->tools) tools[tool.name] = tool.canonical();
      auto& pinned = pins[instance.server().name];
      show_changes(instance.server().name, pinned, tools, !before);
      pinned = std::move(tools);
    }
    had_trouble = trial.complain_of_trouble();
  }

  if (pins == before) {
    manage::print(file.string() + " is up to date.");
  } else if (!options.dry_run) {
    if (!is_confirmed(file)) throw std::runtime_error{"Nothing was written."};
    os::replace_file(file, config::to_text(pins), os::Readers::everyone);
    manage::print("Wrote " + file.string() + ".");
  }
  return had_trouble ? work_failed : done;
}

}  // namespace app
