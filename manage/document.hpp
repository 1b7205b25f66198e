// A settings file in TOML, or in JSON with comments, that is edited without moving any other byte.
#pragma once

#include "manage/values.hpp"
#include "os/files.hpp"

namespace manage {

// Ownership: each Json that it gives out is a view that ends with the next edit.
//
// All of it throws config::Error: for a text that cannot be read, and for an edit whose result, read
// again, is not what was meant.
class Document {
 public:
  // The file's name tells the format. A blank text is an empty object.
  Document(os::Path file, std::string text);

  const os::Path& file() const { return file_; }
  const std::string& text() const { return text_; }
  Json at(const Keys& keys = {}) const { return value_at(root(), keys); }

  // Makes the objects on the way.
  void set(const Keys& keys, const std::string& json);
  void remove(const Keys& keys);
  // Makes the array, if need be.
  void append(const Keys& array, const std::string& json);

 private:
  bool is_toml() const { return file_.extension() == ".toml"; }
  Json root() const;
  void read(std::string text);
  void edit(const Keys& keys, const std::string& json);
  std::string json_with(const Keys& keys, std::string json) const;
  std::string json_without(const Keys& keys) const;
  std::size_t offset(const char* in_plain) const { return in_plain - plain_.data(); }

  os::Path file_;
  std::string text_;
  // For JSON these two have the offsets of `text_`.
  std::string uncommented_;
  std::string plain_;  // strict JSON
};

// The TOML text with one value set, or removed if `json` is empty.
std::string edit_toml(const Document& document, const Keys& keys, const std::string& json);

}  // namespace manage
