// The one pass over JSON text, and the only user of simdjson.
#pragma once

#include <string_view>
#include <vector>

#include <functional>

#include "protocol/message.hpp"

namespace protocol {

// Validates the message's text and notes where its fields lie.
Flaw note_fields(Message& message);

// Visits the members or elements of a valid object or array, as views of `text`. The visitor must not look
// inside any JSON itself, since there is one parser.
using OnChild = std::function<void(const Member&)>;
void for_each_child(std::string_view text, const OnChild& on_child);

// Frees what the parser grew to for a large message.
void shrink_parser();

}  // namespace protocol
