#include "rpc/assembler.hpp"

#include <algorithm>
#include <utility>

namespace rpc {

using protocol::Flaw;

void Assembler::charge_to(protocol::Account* account) {
  account_ = account;
  bytes_.charge_to(account);
}

void Assembler::add(std::string_view piece) {
  if (piece.empty()) return;
  const bool too_large = bytes_.size() + piece.size() > budget_.message;
  // Small messages always pass: they are the cancellations and answers that free memory.
  constexpr std::size_t small = 2048;
  const bool no_room = bytes_.size() + piece.size() > small && budget_.is_spent(account_);
  if (!discarded_ && (too_large || no_room)) {
    discarded_ =
        std::make_unique<protocol::Remnant>(too_large ? Flaw::too_large : Flaw::no_room, bytes_.view());
    bytes_.clear();
  }
  if (discarded_) {
    discarded_->add(piece);
    return;
  }
  // A peer is believed about the size only in step with what it has sent.
  constexpr std::size_t trust = 32;
  if (bytes_.empty()) bytes_.reserve(std::min(expected_, piece.size() * trust));
  bytes_.append(piece);
}

bool Assembler::finish(std::string_view last, MessageSink& sink) {
  auto text = last;
  if (!empty() || last.size() > budget_.message) {
    add(last);
    text = bytes_.view();
  }
  // The sink may use the assembler again, or destroy it.
  const auto bytes = std::move(bytes_);
  const auto discarded = std::move(discarded_);
  reset();
  if (discarded) {
    sink.on_unreadable(*discarded);
    return true;
  }

  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  while (!text.empty() && std::string_view{" \t\r\n"}.find(text.back()) != std::string_view::npos) {
    text.remove_suffix(1);
  }
  if (text.empty()) return false;

  protocol::Message message;
  if (const auto flaw = message.scan(text); flaw == Flaw::none) {
    sink.on_message(message);
  } else {
    sink.on_unreadable({flaw, message});
  }
  return true;
}

void Assembler::reset() {
  bytes_.clear();
  bytes_.charge_to(account_);
  discarded_.reset();
  expected_ = 0;
}

}  // namespace rpc
