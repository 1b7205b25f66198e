#include "manage/draft.hpp"

#include "manage/difference.hpp"
#include "manage/secrets.hpp"
#include "rpc/lines.hpp"

namespace manage {

namespace fs = std::filesystem;

std::optional<std::string> read_if_there(const os::Path& file) {
  return fs::exists(file) ? std::optional{os::read_file(file)} : std::nullopt;
}

Draft::File& Draft::find(const os::Path& file) {
  for (auto& known : files_) {
    std::error_code absent;
    if (known.now.file() == file || fs::equivalent(known.now.file(), file, absent)) return known;
  }
  const auto text = read_if_there(file);
  return files_.emplace_back(File{text, {file, text.value_or("")}});
}

Document& Draft::open(const os::Path& file) { return find(file).now; }

void Draft::remove(const os::Path& file) {
  open(file) = {file, {}};
  find(file).is_deleted = true;
}

void Draft::put_last(const os::Path& file) {
  const auto is_it = [wanted = &find(file)](const File& each) { return &each == wanted; };
  files_.splice(files_.end(), files_, std::ranges::find_if(files_, is_it));
}

std::vector<const Draft::File*> Draft::changes() const {
  std::vector<const File*> changed;
  for (const auto& file : files_) {
    if (file.now.text() != file.before.value_or("")) changed.push_back(&file);
  }
  return changed;
}

void Draft::show() const {
  for (const auto* file : changes()) {
    const Document before{file->now.file(), file->before.value_or("")};
    // The lines around a change are left out: a comment there may hold a secret too.
    std::string lines;
    rpc::split_lines(difference(before.text(), file->now.text()), [&](std::string_view line) {
      if (!line.starts_with(' ')) lines.append(line).append("\n");
    });
    print_difference(before.file().string(), masked(masked(lines, before.at()), file->now.at()));
  }
}

void Draft::write() const {
  const auto files = changes();
  for (const auto* file : files) {
    if (read_if_there(file->now.file()) != file->before)
      throw std::runtime_error{file->now.file().string() +
                               " has just been changed by another program. Try again."};
  }
  for (const auto& [file, text] : secrets_) {
    if (fs::exists(file)) fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
    os::replace_file(file, text);
  }
  for (const auto* file : files) {
    if (file->is_deleted) {
      fs::remove(file->now.file());
    } else {
      os::replace_file(file->now.file(), file->now.text());
    }
  }
}

}  // namespace manage
