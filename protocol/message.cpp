#include "protocol/message.hpp"

#include <algorithm>

#include "protocol/walk.hpp"

namespace protocol {
namespace {

constexpr auto npos = std::string_view::npos;

bool is_id(Json id) { return id.is_string() || (id.is_number() && id.text().find_first_of(".eE") == npos); }

// The id among members that hold no nested value. It is a search, since the text does not parse.
std::string id_among(std::string_view members) {
  constexpr std::string_view key = "\"id\"";
  const auto at = members.rfind(key);
  if (at == npos) return {};
  const auto begin = members.find_first_not_of(": \t", at + key.size());
  if (begin == npos) return {};
  const auto end = members.find_first_of(",}", begin);
  if (end == npos) return {};
  const OwnedMessage alone{"{\"id\":" + std::string{members.substr(begin, end - begin)} + "}"};
  return alone.flaw() == Flaw::not_jsonrpc && is_id(alone[Field::id]) ? std::string{alone[Field::id].text()}
                                                                      : "";
}

std::string_view before_nested_values(std::string_view head) {
  return head.substr(0, head.find_first_of("{[", head.find('{') + 1));
}

std::string_view after_nested_values(std::string_view tail) {
  const auto close = tail.rfind('}');
  if (close == npos || close == 0) return {};
  return tail.substr(tail.find_last_of("}]", close - 1) + 1);
}

}  // namespace

std::string_view describe(Flaw flaw) {
  static_assert(max_depth == 512);
  switch (flaw) {
    case Flaw::none: return "is valid";
    case Flaw::not_json: return "is not valid JSON";
    case Flaw::not_utf8: return "is not valid UTF-8";
    case Flaw::too_deep: return "is nested deeper than 512 levels";
    case Flaw::too_large: return "is larger than limits.message";
    case Flaw::no_room: return "does not fit in what is left of limits.memory";
    case Flaw::not_jsonrpc:
      return "is not JSON-RPC 2.0 as MCP uses it: \"jsonrpc\":\"2.0\", a string or integer id, and a method "
             "with an object as params, or a result, or an error";
    case Flaw::ambiguous: return "has a protocol key twice, or in another letter case";
  }
  return {};
}

Flaw Message::scan(std::string_view text) {
  text_ = text;
  present_ = 0;
  links_.clear();
  const auto flaw = note_fields(*this);
  if (flaw != Flaw::none && flaw != Flaw::ambiguous) {
    present_ = 0;
    const bool is_scalar = flaw == Flaw::not_json && text.size() <= Remnant::kept &&
                           text.find_first_of("[{") == npos &&
                           Json::parse('[' + std::string{text} + ']').elements().size() == 1;
    return is_scalar ? Flaw::not_jsonrpc : flaw;
  }
  const auto shape = classify();
  return flaw == Flaw::none ? shape : flaw;
}

Flaw Message::classify() {
  const auto& self = *this;
  method_ = Method::unknown;
  if (self[Field::root].is_array()) {
    kind_ = Kind::batch;
    return Flaw::none;
  }
  bool valid = self[Field::jsonrpc].is("2.0");
  if (has(Field::method)) {
    std::string scratch;
    method_ = method_named(self[Field::method].string(scratch));
    kind_ = has(Field::id) ? Kind::request : Kind::notification;
    const auto params = self[Field::params];
    valid = valid && self[Field::method].is_string() && (!has(Field::id) || is_id(self[Field::id])) &&
            (!params || params.is_object() || params.is_null()) && !has(Field::result) && !has(Field::error);
  } else if (self[Field::error].is_object()) {
    kind_ = Kind::error;  // it has no id when the peer could not read the request
  } else {
    kind_ = Kind::result;
    valid = valid && has(Field::result) && is_id(self[Field::id]);
  }
  return valid ? Flaw::none : Flaw::not_jsonrpc;
}

Member Message::member(Field field) const {
  if (!has(field)) return {};
  const auto& span = spans_[index_of(field)];
  const auto lead = text_.substr(span.key_begin, span.value.begin - span.key_begin);
  return {Json{lead.substr(0, lead.rfind('"') + 1)}, view(span.value)};
}

std::vector<Json> Message::links() const {
  std::vector<Json> links(links_.size());
  std::ranges::transform(links_, links.begin(), [this](Span span) { return view(span); });
  return links;
}

OwnedMessage::OwnedMessage(const Message& message, Account* account) : Message{message}, bytes_{text_} {
  text_ = bytes_.view();
  bytes_.charge_to(account);
}

OwnedMessage::OwnedMessage(std::string_view text, Account* account)
    : bytes_{text}, flaw_{scan(bytes_.view())} {
  bytes_.charge_to(account);
}

Remnant::Remnant(Flaw why, std::string_view bytes) : flaw{why} { add(bytes); }

Remnant::Remnant(Flaw why, const Message& scanned) : Remnant{why, scanned.text()} {
  if (is_id(scanned[Field::id])) scanned_id = scanned[Field::id].text();
}

void Remnant::add(std::string_view bytes) {
  head += bytes.substr(0, kept - head.size());
  tail += bytes.substr(bytes.size() - std::min(bytes.size(), kept));
  tail.erase(0, tail.size() - std::min(tail.size(), kept));
}

std::string Remnant::id() const {
  if (!scanned_id.empty() || !looks_like_message()) return scanned_id;
  auto id = id_among(before_nested_values(head));
  return id.empty() ? id_among(after_nested_values(tail)) : id;  // some SDKs write it last
}

bool Remnant::looks_like_message() const {
  const auto first = head.find_first_not_of(" \t\r\n");
  return first != npos && head[first] == '{' &&
         (flaw == Flaw::too_large || flaw == Flaw::no_room || head.find("\"jsonrpc\"") != npos ||
          tail.find("\"jsonrpc\"") != npos);
}

bool Remnant::looks_like_request() const {
  return before_nested_values(head).find("\"method\"") != npos ||
         after_nested_values(tail).find("\"method\"") != npos;
}

}  // namespace protocol
