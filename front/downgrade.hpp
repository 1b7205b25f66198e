// Edits that make newer content readable to a client of an earlier revision.
#pragma once

#include "protocol/revision.hpp"
#include "protocol/splice.hpp"
#include "upstream/listing.hpp"

namespace front {

// Before 2026-07-28 structured output is an object, so any other schema moves under "result".
bool adapt_tool_for_handshake(const upstream::Entry& tool, protocol::Splice& definition);

// `tool` is null for anything but a tool's result.
void downgrade_result(const protocol::Message& reply, const upstream::Entry* tool, protocol::Revision client,
                      protocol::Splice& text);

// Returns false if the question cannot be put to that client at all.
bool downgrade_question(protocol::Method method, protocol::Json params, protocol::Revision client,
                        protocol::Splice& text);

}  // namespace front
