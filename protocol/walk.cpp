#include "protocol/walk.hpp"

#include <simdjson.h>

#include <span>

#include "protocol/names.hpp"
#include "protocol/tokens.hpp"

namespace protocol {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(padding >= simdjson::SIMDJSON_PADDING);

ondemand::parser& parser() {
  thread_local ondemand::parser shared;
  return shared;
}

constexpr auto children_of_field = [] {
  std::array<std::span<const FieldPath>, field_paths.size() + 1> children;
  children.fill({});
  for (const auto& path : std::span{field_paths}.subspan(1)) {
    auto& siblings = children[index_of(path.parent)];
    siblings = {siblings.empty() ? &path : siblings.data(), siblings.size() + 1};
  }
  return children;
}();

// Only what a server acts on is held to one spelling. A result's other keys are the server's business.
constexpr bool guards_spelling(Field parent) {
  return parent == Field::root || parent == Field::params || parent == Field::meta || parent == Field::ref;
}

constexpr bool holds_links(Field field) {
  return field == Field::content || field == Field::contents || field == Field::messages;
}

bool is_misspelling(std::string_view key, Field parent) {
  static const auto folded_keys = [] {
    std::array<std::string, field_paths.size()> keys;
    for (const auto& path : field_paths) keys[index_of(path.field)] = folded(path.key);
    return keys;
  }();
  // Folding keeps the length of ASCII, and all but one bit of a letter, so most keys need none.
  const auto candidates = children_of_field[index_of(parent)];
  const bool is_ascii = std::ranges::all_of(key, [](unsigned char byte) { return byte < 0x80; });
  return std::ranges::any_of(candidates, [&](const FieldPath& path) {
    const bool may_be = !is_ascii || (path.key.size() == key.size() && (path.key[0] | ' ') == (key[0] | ' '));
    return may_be && folded_keys[index_of(path.field)] == folded(key);
  });
}

const char* before_space(const char* end) {
  while (end[-1] == ' ' || end[-1] == '\n' || end[-1] == '\r' || end[-1] == '\t') --end;
  return end;
}

}  // namespace

// Visits every token, since simdjson's On-Demand interface checks only what it is asked for.
class Walk {
 public:
  Walk(std::string_view text, Message* message, const OnChild* on_child)
      : text_{text}, message_{message}, on_child_{on_child} {}

  Flaw run() {
    const auto error = parser().iterate(text_, text_.size() + padding).get(document_);
    if (error == simdjson::UTF8_ERROR) return Flaw::not_utf8;
    ondemand::value root;
    if (error != simdjson::SUCCESS || document_.get_value().get(root) != simdjson::SUCCESS) {
      return Flaw::not_json;
    }
    const auto whole = value(root, {message_ != nullptr ? Field::root : Field::none});
    if (whole.empty()) return too_deep_ ? Flaw::too_deep : Flaw::not_json;
    if (next_token() != text_.end()) return Flaw::not_json;
    if (message_ != nullptr) note(Field::root, whole.begin(), whole);
    return ambiguous_ ? Flaw::ambiguous : Flaw::none;
  }

 private:
  struct Place {
    Field field;
    bool has_links = false;
    std::uint16_t depth = 0;
  };

  // Each of these returns the text of what it walked, which is empty if that is invalid.
  [[gnu::always_inline]] std::string_view value(ondemand::value& value, Place place) {
    const std::string_view token = value.raw_json_token();
    if (token.empty() || token.data() >= text_.end()) return {};
    if (token[0] == '{' || token[0] == '[') return container(value, token.begin(), place);

    const std::string_view scalar{token.begin(), before_space(token.end())};
    if (token[0] != '"') return tokens::valid_atom(scalar) ? scalar : std::string_view{};
    // Left unconsumed, a string before a stray colon would be skipped as a key.
    const bool valid = value.get_raw_json_string().error() == simdjson::SUCCESS && valid_escapes(scalar);
    return valid ? scalar : std::string_view{};
  }

  [[gnu::noinline]] std::string_view container(ondemand::value& value, const char* begin, Place place) {
    too_deep_ = ++place.depth > max_depth;
    if (too_deep_ || !(*begin == '{' ? members(value, place) : elements(value, place))) return {};
    return {begin, before_space(next_token())};
  }

  bool members(ondemand::value& parent, Place place) {
    ondemand::object object;
    if (parent.get_object().get(object) != simdjson::SUCCESS) return false;
    for (auto each : object) {
      if (each.error() != simdjson::SUCCESS) return false;
      auto& member = each.value_unsafe();
      const char* colon = before_space(member.value().raw_json_token().begin()) - 1;
      const std::string_view key{member.key().raw() - 1, before_space(colon)};
      if (!valid_escapes(key)) return false;

      const auto field = field_named(key, place.field);
      const bool leads_to_link = place.has_links && (key == "\"resource\"" || key == "\"content\"");
      const auto text = value(member.value(), {field, holds_links(field) || leads_to_link, place.depth});
      if (text.empty()) return false;
      if (field != Field::none) note(field, key.begin(), text);
      if (place.has_links && key == "\"uri\"" && text[0] == '"') message_->links_.push_back(span_of(text));
      if (on_child_ != nullptr && place.depth == 1) (*on_child_)({Json{key}, Json{text}});
    }
    return true;
  }

  bool elements(ondemand::value& parent, Place place) {
    ondemand::array array;
    if (parent.get_array().get(array) != simdjson::SUCCESS) return false;
    const bool reports = on_child_ != nullptr && place.depth == 1;
    const char* numbers = nullptr;  // those that stand in a row are checked together
    const auto valid_until = [&](const char* end) {
      return numbers == nullptr || tokens::valid_numbers({std::exchange(numbers, nullptr), end});
    };
    for (auto each : array) {
      if (each.error() != simdjson::SUCCESS) return false;
      const char* token = each.value_unsafe().raw_json_token().data();
      if (token >= text_.end()) return false;
      if (tokens::starts_number(*token) && !reports) {
        if (numbers == nullptr) numbers = token;
        continue;
      }
      if (!valid_until(token)) return false;
      const auto text = value(each.value_unsafe(), {Field::none, place.has_links, place.depth});
      if (text.empty()) return false;
      if (reports) (*on_child_)({Json{}, Json{text}});
    }
    return valid_until(before_space(next_token()) - 1);
  }

  // Strings are met in order, so one search for the next backslash serves all that come before it.
  bool escaped(std::string_view string) const { return next_backslash_ < string.end(); }
  bool valid_escapes(std::string_view string) { return !escaped(string) || find_and_check_escapes(string); }

  [[gnu::noinline]] bool find_and_check_escapes(std::string_view string) {
    if (next_backslash_ < string.begin()) {
      const std::string_view rest{string.begin(), text_.end()};
      next_backslash_ = rest.begin() + std::min(rest.find('\\'), rest.size());
    }
    return !escaped(string) || tokens::valid_escapes({next_backslash_, string.end()});
  }

  Field field_named(std::string_view quoted, Field parent) {
    const auto candidates = children_of_field[index_of(parent)];
    if (candidates.empty()) return Field::none;
    const auto key = escaped(quoted) ? Json{quoted}.string(scratch_) : quoted.substr(1, quoted.size() - 2);
    for (const auto& path : candidates) {
      if (path.key.size() != key.size() || path.key[0] != key[0] || path.key != key) continue;
      if (message_->has(path.field)) [[unlikely]] {
        ambiguous_ = ambiguous_ || guards_spelling(parent);
        // The last of a repeated key counts, as in most parsers.
        for (const auto& child : children_of_field[index_of(path.field)])
          message_->present_ &= ~Message::bit(child.field);
      }
      return path.field;
    }
    ambiguous_ = ambiguous_ || (guards_spelling(parent) && is_misspelling(key, parent));
    return Field::none;
  }

  void note(Field field, const char* key, std::string_view text) {
    message_->present_ |= Message::bit(field);
    message_->spans_[index_of(field)] = {static_cast<std::uint32_t>(key - text_.data()), span_of(text)};
  }

  Message::Span span_of(std::string_view part) const {
    return {static_cast<std::uint32_t>(part.data() - text_.data()), static_cast<std::uint32_t>(part.size())};
  }

  const char* next_token() {
    const char* token = nullptr;
    return document_.current_location().get(token) == simdjson::SUCCESS ? std::min(token, text_.end())
                                                                        : text_.end();
  }

  std::string_view text_;
  Message* message_;
  const OnChild* on_child_;
  ondemand::document document_;
  const char* next_backslash_ = text_.begin();
  std::string scratch_;
  bool too_deep_ = false;
  bool ambiguous_ = false;
};

Flaw note_fields(Message& message) {
  return message.text().empty() ? Flaw::not_json : Walk{message.text(), &message, nullptr}.run();
}

void for_each_child(std::string_view text, const OnChild& on_child) {
  const Buffer padded{text};
  const auto in_original = [&](Json part) {
    return part ? Json{text.substr(part.text().data() - padded.view().data(), part.text().size())} : part;
  };
  const OnChild visit = [&](const Member& child) {
    on_child({in_original(child.key), in_original(child.value)});
  };
  Walk{padded.view(), nullptr, &visit}.run();
}

void shrink_parser() { parser() = ondemand::parser{}; }

}  // namespace protocol
