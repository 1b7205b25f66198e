// The parts of a 2026-07-28 request that HTTP headers repeat: Mcp-Name and Mcp-Param-*.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "protocol/json.hpp"

namespace rpc {

// An argument whose schema has "x-mcp-header".
struct MirroredArgument {
  std::string header;  // the whole name
  std::vector<std::string> path;

  protocol::Json value_in(protocol::Json arguments) const;
  // The same as a header has it. Nothing if it is absent, or no string, number or boolean.
  std::optional<std::string> text_in(protocol::Json arguments) const;
};

// Nothing if an annotation breaks the specification's rules.
std::optional<std::vector<MirroredArgument>> mirrored_arguments(protocol::Json input_schema);

std::string encode_header_value(std::string_view text);
std::optional<std::string> decode_header_value(std::string_view value);

}  // namespace rpc
