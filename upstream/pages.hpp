// Follows a list's pages to its end.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "upstream/request.hpp"

namespace upstream {

struct Pages {
  std::vector<std::string> items;  // JSON
  std::optional<Failure> failure;
};

// The member of the method's result that holds the list.
std::string_view list_key(protocol::Method method);

using Ask = std::function<void(protocol::Method, const std::string& params, OnAnswer)>;

// A server that does not know the method has an empty list. `most_bytes` bounds all pages together.
void fetch_pages(protocol::Method method, std::size_t most_bytes, Ask ask,
                 std::function<void(Pages)> on_done);

}  // namespace upstream
