// One JSON-RPC message: its bytes, and where its fields lie in them.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "protocol/buffer.hpp"
#include "protocol/fields.hpp"
#include "protocol/json.hpp"
#include "protocol/methods.hpp"

namespace protocol {

inline constexpr int max_depth = 512;

enum class Kind : std::uint8_t { request, notification, result, error, batch };

// Why some bytes are not a message.
enum class Flaw : std::uint8_t {
  none,
  not_json,
  not_utf8,
  too_deep,
  too_large,
  no_room,
  not_jsonrpc,
  ambiguous,  // the gateway and a server might read it differently
};

// Completes "the message ...".
std::string_view describe(Flaw flaw);

// A view: it lives only as long as the bytes that it was scanned from.
class Message {
 public:
  // Validates all of `text`, which must be followed by `padding` readable bytes. After `not_jsonrpc`
  // and `ambiguous` the fields can still be read.
  [[nodiscard]] Flaw scan(std::string_view text);

  std::string_view text() const { return text_; }
  Kind kind() const { return kind_; }
  bool is_reply() const { return kind_ == Kind::result || kind_ == Kind::error; }
  Method method() const { return method_; }

  bool has(Field field) const { return (present_ & bit(field)) != 0; }
  Json operator[](Field field) const { return has(field) ? view(spans_[index_of(field)].value) : Json{}; }
  Member member(Field field) const;

  // The `uri` of each link and resource in a result's content, contents and messages.
  std::vector<Json> links() const;

 private:
  friend class Walk;
  friend class OwnedMessage;

  // Offsets, so that a copy of the bytes needs no second scan.
  struct Span {
    std::uint32_t begin;
    std::uint32_t size;
  };
  struct MemberSpan {
    std::uint32_t key_begin;
    Span value;
  };

  static constexpr std::uint64_t bit(Field field) { return std::uint64_t{1} << index_of(field); }
  Json view(Span span) const { return Json{{text_.data() + span.begin, span.size}}; }
  Flaw classify();

  std::string_view text_;
  std::uint64_t present_ = 0;
  Kind kind_ = Kind::notification;
  Method method_ = Method::unknown;
  std::vector<Span> links_;
  std::array<MemberSpan, field_paths.size()> spans_;  // set only where `present_` says
};

// A message with its own copy of the bytes.
class OwnedMessage : public Message {
 public:
  explicit OwnedMessage(const Message& message, Account* account = nullptr);
  // Scans a copy of any text; flaw() tells how that went.
  explicit OwnedMessage(std::string_view text, Account* account = nullptr);

  Flaw flaw() const { return flaw_; }

 private:
  Buffer bytes_;
  Flaw flaw_ = Flaw::none;
};

// What is kept of bytes that are not a message.
struct Remnant {
  static constexpr std::size_t kept = 256;

  Remnant(Flaw why, std::string_view bytes);
  Remnant(Flaw why, const Message& scanned);
  // For a message that is discarded piece by piece.
  void add(std::string_view bytes);

  // The message's id as JSON, if it stands before or after all nested values. Empty if not.
  std::string id() const;
  bool looks_like_message() const;
  bool looks_like_request() const;

  Flaw flaw;
  std::string head;
  std::string tail;
  std::string scanned_id;
};

}  // namespace protocol
