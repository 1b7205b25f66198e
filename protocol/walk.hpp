// The one pass over JSON text, and the only user of simdjson.
#pragma once

#include <string_view>
#include <vector>

#include "protocol/message.hpp"

namespace protocol {

// Validates the message's text and notes where its fields lie.
Flaw note_fields(Message& message);

// The members or elements of a valid object or array, as views of `text`.
std::vector<Member> children_of(std::string_view text);

// Frees what the parser grew to for a large message.
void shrink_parser();

}  // namespace protocol
