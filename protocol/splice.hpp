// A list of edits to JSON text, applied while the text is copied to where it goes.
#pragma once

#include <boost/container/small_vector.hpp>
#include <forward_list>
#include <string>
#include <string_view>

#include "protocol/buffer.hpp"
#include "protocol/message.hpp"

namespace protocol {

// Ownership: the text and all replacements are views that must outlive the splice; keep() holds one
// that would not. Of edits that overlap, the one that starts first wins, and then the one made first.
class Splice {
 public:
  explicit Splice(std::string_view text) : text_{text} {}
  explicit Splice(const Message& message) : text_{message.text()} {}
  Splice(const Splice&) = delete;
  Splice& operator=(const Splice&) = delete;

  // Each of these does nothing when the part that it names is absent.
  void replace(Json value, std::string_view json) { add(value.text(), json, Action::replace); }
  void remove(const Member& member);
  // Adds members to an object, or elements to an array, at its end.
  void insert(Json container, std::string_view items);
  void wrap(Json value, std::string_view before, std::string_view after);

  // Adds members to one of the message's objects, which is made if it is absent or null.
  void extend(const Message& message, Field object, std::string_view members);

  // What a value has been replaced with so far, or the value.
  Json current(Json value) const;

  std::string_view keep(std::string text) { return kept_.emplace_front(std::move(text)); }

  // The size of the edited text. No edit may follow this call or the two below.
  std::size_t size();
  // Writes the edited text as one line: line breaks between its tokens become spaces.
  void append_to(Buffer& out);
  std::string str();

 private:
  enum class Action : std::uint8_t { replace, remove, insert };
  struct Edit {
    std::string_view part;
    std::string_view with;
    Action action;
  };

  void add(std::string_view part, std::string_view with, Action action);
  void cut_into_pieces();
  char last_token();
  void write(char* out);

  std::string_view text_;
  boost::container::small_vector<Edit, 8> edits_;
  boost::container::small_vector<std::string_view, 20> pieces_;
  std::size_t size_ = 0;
  std::forward_list<std::string> kept_;
};

}  // namespace protocol
