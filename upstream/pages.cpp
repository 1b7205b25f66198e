#include "upstream/pages.hpp"

#include <fmt/format.h>

#include <set>

namespace upstream {
namespace {

using protocol::Method;

constexpr std::size_t most_pages = 10'000;

struct Fetch : std::enable_shared_from_this<Fetch> {
  void request(const std::string& params) {
    ask(method, params, [self = shared_from_this()](const Answer& answer) { self->on_page(answer); });
  }

  void on_page(const Answer& answer) {
    const auto members = answer.result().members();
    const auto list = find(members, list_key(method)).value;
    // Go writes an empty list as null.
    if (!list.is_array() && !list.is_null()) {
      if (!answer.has_code(protocol::ErrorCode::method_not_found)) pages.failure = answer.as_failure(method);
      on_done(std::move(pages));
      return;
    }
    // A server that ignores cursors sends one page again and again.
    if (seen_pages.insert(std::hash<std::string_view>{}(list.text())).second) {
      for (const auto item : list.elements()) pages.items.emplace_back(item.text());
    }

    const auto cursor = find(members, "nextCursor").value;  // "" is a cursor too
    bytes += answer.result().text().size();
    if (bytes > most_bytes || cursors.size() == most_pages) {
      pages.failure = Failure{
          Cause::limit, fmt::format("has a {} larger than limits.message or 10,000 pages", name_of(method))};
    } else if (cursor.is_string() && cursors.emplace(cursor.text()).second) {
      request(fmt::format(R"({{"cursor":{}}})", cursor.text()));
      return;
    }
    on_done(std::move(pages));
  }

  Method method = Method::unknown;
  std::size_t most_bytes = 0;
  Ask ask;
  std::function<void(Pages)> on_done;
  Pages pages;
  std::size_t bytes = 0;
  std::set<std::string> cursors;
  std::set<std::size_t> seen_pages;
};

}  // namespace

std::string_view list_key(Method method) {
  switch (method) {
    case Method::tools_list: return "tools";
    case Method::prompts_list: return "prompts";
    case Method::resources_list: return "resources";
    case Method::templates_list: return "resourceTemplates";
    default: return "tasks";
  }
}

void fetch_pages(Method method, std::size_t most_bytes, Ask ask, std::function<void(Pages)> on_done) {
  const auto fetch = std::make_shared<Fetch>();
  fetch->method = method;
  fetch->most_bytes = most_bytes;
  fetch->ask = std::move(ask);
  fetch->on_done = std::move(on_done);
  fetch->request("{}");
}

}  // namespace upstream
