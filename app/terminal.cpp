#include "app/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "metrics/log.hpp"
#include "os/self.hpp"
#include "rpc/lines.hpp"

namespace app {
namespace {

std::string bold(const std::string& text) {
  return os::variable("NO_COLOR") ? text : "\x1b[1m" + text + "\x1b[0m";
}

}  // namespace

void print(std::string_view line) {
  const bool written = std::fwrite(line.data(), 1, line.size(), stdout) == line.size() &&
                       std::fputc('\n', stdout) != EOF && std::fflush(stdout) == 0;
  if (!written && errno != EPIPE) os::checked(-1, "cannot write to stdout");  // `| head` is no failure
}

void complain(std::string_view text) {
  logging::flush();
  os::write_to_stderr(
      fmt::format("mcp-gateway: {}\n", logging::printable(logging::without_secrets(std::string{text}))));
}

void print_table(const Row& heading, const std::vector<Row>& rows) {
  const auto columns = os::terminal_columns();
  std::vector<std::size_t> widths(heading.size());
  for (std::size_t column = 0; column < heading.size(); ++column) {
    widths[column] = heading[column].size();
    for (const auto& row : rows) widths[column] = std::max(widths[column], row[column].size());
  }
  const auto line_of = [&](const Row& row) {
    std::string line;
    for (std::size_t column = 0; column < row.size(); ++column) {
      auto cell = logging::printable(row[column]);
      std::ranges::replace(cell, '\t', ' ');
      const bool is_last = column + 1 == row.size();
      line += is_last ? cell : columns ? fmt::format("{:{}}  ", cell, widths[column]) : cell + '\t';
    }
    return columns ? fmt::format("{:.{}}", line, *columns) : line;
  };
  if (columns && !rows.empty()) print(bold(line_of(heading)));
  for (const auto& row : rows) print(line_of(row));
}

void print_text(std::string_view text) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (!os::terminal_columns()) {
    print(text);
    return;
  }
  const auto show = [](std::string_view line) { print(logging::printable(line)); };
  show(rpc::split_lines(text, show));
}

}  // namespace app
