#include "protocol/splice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cassert>
#include <tuple>

namespace protocol {
namespace {

constexpr bool is_space(char byte) { return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'; }

// In valid JSON a raw line break can only be white space.
void flatten(char* begin, std::size_t size) {
  char* const end = begin + size;
  for (const char line_break : {'\n', '\r'}) {
    auto* first = static_cast<char*>(std::memchr(begin, line_break, size));
    if (first != nullptr) std::replace(first, end, line_break, ' ');
  }
}

}  // namespace

void Splice::add(std::string_view part, std::string_view with, Action action) {
  if (part.data() == nullptr) return;
  assert(pieces_.empty() && part.begin() >= text_.begin() && part.end() <= text_.end());
  edits_.push_back({part, with, action});
}

void Splice::remove(const Member& member) {
  if (member) add(member.text(), {}, Action::remove);
}

void Splice::insert(Json container, std::string_view items) {
  if (items.empty() || !(container.is_object() || container.is_array())) return;
  add({container.text().end() - 1, std::size_t{0}}, items, Action::insert);
}

void Splice::wrap(Json value, std::string_view before, std::string_view after) {
  if (!value) return;
  add(value.text().substr(0, 0), before, Action::replace);
  add(value.text().substr(value.text().size()), after, Action::replace);
}

void Splice::extend(const Message& message, Field object, std::string_view members) {
  if (members.empty()) return;
  if (message[object].is_object()) {
    insert(message[object], members);
  } else if (message.has(object)) {
    replace(message[object], keep(fmt::format("{{{}}}", members)));
  } else {
    const auto& path = path_of(object);
    extend(message, path.parent, keep(fmt::format(R"("{}":{{{}}})", path.key, members)));
  }
}

Json Splice::current(Json value) const {
  const auto edit = std::ranges::find_if(edits_, [&](const Edit& each) {
    return each.part.data() == value.text().data() && each.part.size() == value.text().size();
  });
  return edit != edits_.end() ? Json{edit->with} : value;
}

// Trims the white space that ends the pieces so far, to show what comes before it.
char Splice::last_token() {
  while (!pieces_.empty()) {
    auto& piece = pieces_.back();
    while (!piece.empty() && is_space(piece.back())) piece.remove_suffix(1);
    if (!piece.empty()) return piece.back();
    pieces_.pop_back();
  }
  return '\0';
}

void Splice::cut_into_pieces() {
  // At one place, the end of a wrapping comes first, then what is inserted, then what is changed.
  const auto position = [](const Edit& edit) {
    return std::tuple{edit.part.data(), !edit.part.empty(), edit.action == Action::insert};
  };
  const auto by_position = [&](const Edit& left, const Edit& right) {
    return position(left) < position(right);
  };
  // An insertion sort needs no memory, and long lists of edits come nearly in order.
  for (auto edit = edits_.begin(); edit != edits_.end(); ++edit) {
    std::rotate(std::upper_bound(edits_.begin(), edit, *edit, by_position), edit, edit + 1);
  }

  const char* next = text_.begin();
  for (const auto& edit : edits_) {
    if (edit.part.begin() < next) continue;
    pieces_.emplace_back(next, edit.part.begin());
    next = edit.part.end();
    if (edit.action == Action::remove) {
      // A member takes the comma after it, and the last member the one before.
      while (is_space(*next)) ++next;
      if (*next == ',') {
        ++next;
      } else if (last_token() == ',') {
        pieces_.back().remove_suffix(1);
      }
      continue;
    }
    if (edit.action == Action::insert) {
      if (const char last = last_token(); last != '{' && last != '[') pieces_.emplace_back(",");
    }
    pieces_.push_back(edit.with);
  }
  pieces_.emplace_back(next, text_.end());
  for (const auto piece : pieces_) size_ += piece.size();
}

std::size_t Splice::size() {
  if (pieces_.empty()) cut_into_pieces();
  return size_;
}

void Splice::write(char* out) {
  char* next = out;
  for (const auto piece : pieces_) next = std::copy(piece.begin(), piece.end(), next);
  flatten(out, size_);
}

void Splice::append_to(Buffer& out) { write(out.extend(size())); }

std::string Splice::str() {
  std::string text(size(), '\0');
  write(text.data());
  return text;
}

}  // namespace protocol
