#include "rpc/mirror.hpp"

#include <cmath>

#include "protocol/names.hpp"
#include "rpc/base64.hpp"
#include "rpc/http_reader.hpp"

namespace rpc {
namespace {

using protocol::Json;

constexpr std::string_view annotation = "x-mcp-header";
constexpr std::string_view encoded_start = "=?base64?";
constexpr std::string_view encoded_end = "?=";

bool looks_encoded(std::string_view text) {
  return text.size() >= encoded_start.size() + encoded_end.size() && text.starts_with(encoded_start) &&
         text.ends_with(encoded_end);
}

bool is_visible_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return byte >= ' ' && byte <= '~'; });
}

// `path` is null under anything but `properties`, where no annotation may stand.
bool collect(Json schema, const std::vector<std::string>* path, std::vector<MirroredArgument>& found) {
  if (schema.text().find(annotation) == std::string_view::npos) return true;
  bool valid =
      std::ranges::all_of(schema.elements(), [&](Json each) { return collect(each, nullptr, found); });
  const auto members = schema.members();
  for (const auto& [key, value] : members) {
    if (key.is(annotation)) {
      const auto type = find(members, "type").value;
      const auto header = "Mcp-Param-" + value.string();
      const auto is_same = [&](const MirroredArgument& other) {
        return same_ignoring_case(other.header, header);
      };
      if (path == nullptr || path->empty() || !protocol::is_header_name(value.string()) ||
          !(type.is("string") || type.is("integer") || type.is("boolean")) ||
          std::ranges::any_of(found, is_same)) {
        return false;
      }
      found.push_back({header, *path});
    } else if (key.is("properties")) {
      for (const auto& property : value.members()) {
        auto deeper = path != nullptr ? *path : std::vector<std::string>{};
        deeper.push_back(property.key.string());
        valid = valid && collect(property.value, path != nullptr ? &deeper : nullptr, found);
      }
    } else if (!key.is("default") && !key.is("const") && !key.is("enum") && !key.is("examples")) {
      valid = valid && collect(value, nullptr, found);
    }
  }
  return valid;
}

}  // namespace

Json MirroredArgument::value_in(Json arguments) const {
  for (const auto& key : path) arguments = arguments[key];
  return arguments;
}

std::optional<std::string> MirroredArgument::text_in(Json arguments) const {
  const auto value = value_in(arguments);
  if (value.is_string()) return value.string();
  // An integer may be spelt 42.0 or 4.2e1.
  constexpr double largest_exact = 9007199254740991;
  if (const auto number = value.number();
      number && std::trunc(*number) == *number && std::abs(*number) <= largest_exact) {
    return std::to_string(static_cast<std::int64_t>(*number));
  }
  if (value.is_number() || value.is_true() || value.is_false()) return std::string{value.text()};
  return std::nullopt;
}

std::optional<std::vector<MirroredArgument>> mirrored_arguments(Json input_schema) {
  const std::vector<std::string> top;
  std::vector<MirroredArgument> found;
  return collect(input_schema, &top, found) ? std::optional{found} : std::nullopt;
}

std::string encode_header_value(std::string_view text) {
  if (is_visible_ascii(text) && !text.starts_with(' ') && !text.ends_with(' ') && !looks_encoded(text)) {
    return std::string{text};
  }
  return std::string{encoded_start} + to_base64(text) + std::string{encoded_end};
}

std::optional<std::string> decode_header_value(std::string_view value) {
  if (!is_visible_ascii(value)) return std::nullopt;
  if (!looks_encoded(value)) return std::string{value};
  return from_base64(
      value.substr(encoded_start.size(), value.size() - encoded_start.size() - encoded_end.size()));
}

}  // namespace rpc
