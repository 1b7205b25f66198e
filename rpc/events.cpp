#include "rpc/events.hpp"

#include <algorithm>
#include <utility>

#include "protocol/json.hpp"

namespace rpc {
namespace {

using namespace std::string_view_literals;

constexpr auto npos = std::string_view::npos;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::size_t longest_field = 16;
constexpr std::size_t longest_value = 4096;  // of all but a message's data

void append_within(std::string& text, std::string_view piece, std::size_t limit) {
  text += piece.substr(0, limit - std::min(limit, text.size()));
}

}  // namespace

void EventReader::feed(std::string_view bytes) {
  // Each kind of line end is sought once, however many of the other come before it.
  std::size_t begin = 0;
  auto next_cr = bytes.find('\r');
  auto next_lf = bytes.find('\n');
  while (begin < bytes.size()) {
    const auto end = std::min(next_cr, next_lf);
    const bool rest_of_crlf = std::exchange(after_cr_, false) && next_lf == begin;
    take(bytes.substr(begin, end - begin));
    if (end == npos) return;
    if (!rest_of_crlf) end_line();
    begin = end + 1;
    after_cr_ = end == next_cr;
    (after_cr_ ? next_cr : next_lf) = bytes.find(bytes[end], begin);
  }
}

void EventReader::take(std::string_view piece) {
  if (!in_value_) {
    const auto colon = piece.find(':');
    append_within(field_, piece.substr(0, colon), longest_field);
    if (is_at_start_ && field_.starts_with(byte_order_mark)) {
      field_.erase(0, byte_order_mark.size());
      is_at_start_ = false;
    }
    if (colon == npos) return;
    in_value_ = true;
    piece.remove_prefix(colon + 1);
    if (field_ == "data"sv && std::exchange(has_data_, true)) data_.add("\n");
  }
  if (piece.empty()) return;
  if (!std::exchange(value_started_, true) && piece.front() == ' ') piece.remove_prefix(1);
  if (field_ == "data"sv) {
    data_.add(piece);
    if (type_ != "message"sv) append_within(short_data_, piece, longest_value);
  } else {
    append_within(value_, piece, longest_value);
  }
}

void EventReader::end_line() {
  is_at_start_ = false;
  if (!field_.empty() && !in_value_) take(":");  // a name alone has an empty value
  if (!in_value_) {
    dispatch();
  } else if (field_ == "event"sv) {
    type_ = value_;
  } else if (field_ == "id"sv && value_.find('\0') == npos) {
    id_ = value_;
  } else if (field_ == "retry"sv) {
    if (const auto delay = protocol::Json{value_}.integer(); delay >= 0) retry_.emplace(*delay);
  }
  field_.clear();
  value_.clear();
  in_value_ = value_started_ = false;
}

void EventReader::dispatch() {
  last_id_ = id_;
  if (type_.empty() || type_ == "message"sv) {
    data_.finish({}, listener_);
  } else if (has_data_) {
    listener_.on_other_event(type_, short_data_);
  }
  drop_event();
}

void EventReader::restart() {
  drop_event();
  after_cr_ = false;
  is_at_start_ = true;
}

void EventReader::drop_event() {
  data_.reset();
  for (auto* text : {&field_, &value_, &short_data_, &type_}) text->clear();
  id_ = last_id_;
  in_value_ = value_started_ = has_data_ = false;
}

}  // namespace rpc
