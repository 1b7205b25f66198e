#include "manage/record.hpp"

#include <fmt/ranges.h>

#include "config/config.hpp"
#include "manage/terminal.hpp"
#include "protocol/compose.hpp"

namespace manage {
namespace {

constexpr int format_version = 1;

// Takes back, in a file that has been edited since, the change from `before` to `after`.
struct Reverter {
  void revert(const Keys& keys, Json before, Json after) {
    const auto now = document.at(keys);
    if (same(before, after) || same(before, now)) return;
    // The gateway's entry goes as a whole, even if it has been adjusted since.
    const bool is_ours = keys.size() == 2 && keys.back() == entry_name;
    if (!is_ours && after.is_object() && (now.is_object() || (before && !now))) {
      for (const auto& [key, value] : before.members())
        revert(keys / key.string(), value, after[key.string()]);
      for (const auto& [key, value] : after.members()) {
        if (!before[key.string()]) revert(keys / key.string(), {}, value);
      }
    } else if (after.is_array() && now.is_array()) {
      revert_elements(keys, before.elements(), after.elements());
    } else if (is_ours || same(after, now)) {
      before ? document.set(keys, std::string{before.text()}) : document.remove(keys);
    } else if (now) {
      left.push_back(fmt::format("{} in {}", fmt::join(keys, "."), document.file().string()));
    }
    const auto rest = document.at(keys);
    if (!before && (rest.is_object() || rest.is_array()) && rest.members().empty() && rest.elements().empty())
      document.remove(keys);
  }

  // `install` only appends to an array, or changes an element in its place.
  void revert_elements(const Keys& keys, const std::vector<Json>& before, const std::vector<Json>& after) {
    for (std::size_t at = 0; at < after.size(); ++at) {
      const auto now = document.at(keys).elements();
      const auto found = std::ranges::find_if(now, [&](Json element) { return same(element, after[at]); });
      if (found == now.end()) continue;
      const auto place = keys / std::to_string(found - now.begin());
      at < before.size() ? revert(place, before[at], after[at]) : document.remove(place);
    }
  }

  Document& document;
  Strings& left;
};

}  // namespace

Record::Record(const App& app) : app_{app}, folder_{os::state_folder() / "installs" / app.name} {
  const auto text = read_if_there(folder_ / "record.json");
  if (!text) return;
  const auto record = Json::parse(*text);
  if (record["version"].integer() != format_version) {
    throw config::Error{fmt::format("{} is damaged, or from a newer mcp-gateway. The backups lie beside it.",
                                    (folder_ / "record.json").string())};
  }
  for (const auto step : record["steps"].elements())
    steps_.push_back({step["file"].string(), step["existed"].is_true()});
}

os::Path Record::copy_path(std::size_t step, std::string_view when) const {
  return folder_ / fmt::format("{}-{}-{}", step + 1, when, steps_[step].file.filename().string());
}

Document Record::copy(std::size_t step, std::string_view when) const {
  return {steps_[step].file, os::read_file(copy_path(step, when))};
}

bool Record::has_changed(const os::Path& file) const {
  return std::ranges::count(steps_, file, &Step::file) > 0;
}

std::vector<Entry> Record::replaced_entries() const {
  std::vector<Entry> entries;
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    os::Path project;
    if (std::ranges::count(app_.user_files, steps_[step].file) == 0) {
      project = steps_[step].file;
      for ([[maybe_unused]] const auto& part : app_.project_file) project = project.parent_path();
    }
    const auto after = copy(step, "after");
    for (auto& entry : entries_in(app_, copy(step, "before"), project)) {
      entry.is_replaced = !after.at(entry.keys);
      if (entry.is_replaced) entries.push_back(std::move(entry));
    }
  }
  return entries;
}

void Record::add(const Draft& draft, const os::Path& config_file) {
  for (const auto* change : draft.changes()) {
    if (change->now.file() == config_file) continue;
    steps_.push_back({change->now.file(), change->before.has_value()});
    os::replace_file(copy_path(steps_.size() - 1, "before"), change->before.value_or(""));
    os::replace_file(copy_path(steps_.size() - 1, "after"), change->now.text());
  }
  std::string steps;
  for (const auto& [file, existed] : steps_)
    protocol::add_item(steps, fmt::format(R"({{"file":{},"existed":{}}})", quote(file.string()), existed));
  os::replace_file(folder_ / "record.json",
                   fmt::format("{{\"version\":{},\"steps\":[{}]}}\n", format_version, steps));
}

Strings Record::undo(Draft& draft) const {
  Strings left;
  for (auto step = steps_.size(); step-- > 0;) {
    const auto& [file, existed] = steps_[step];
    if (!exists(file)) {
      if (existed) left.push_back(file.string());
      continue;
    }
    auto& document = draft.open(file);
    const auto before = copy(step, "before");
    const auto after = copy(step, "after");
    if (document.text() != after.text()) {
      Reverter{document, left}.revert({}, before.at(), after.at());
    } else if (existed) {
      document = before;
    } else {
      draft.remove(file);
    }
  }
  return left;
}

void uninstall(const App& app, bool dry_run) {
  const Record record{app};
  if (!exists(record.folder())) {
    print(fmt::format("`install` has changed nothing in {}.", app.name));
    return;
  }
  Draft draft;
  const auto left = record.undo(draft);
  draft.show();
  for (const auto& place : left)
    print_styled(Style::warning, place + " has changed since, and stays as it is.");
  if (dry_run) return;

  draft.write();  // in the reverse of install's order: the gateway goes before the rules that guard it
  const auto spent = record.folder().string() + ".undone";
  std::filesystem::remove_all(spent);
  std::filesystem::rename(record.folder(), spent);
  print(fmt::format("The gateway is out of {}. Restart the app. The backups are in {}.", app.name, spent));
}

}  // namespace manage
