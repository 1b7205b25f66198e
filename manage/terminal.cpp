#include "manage/terminal.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "metrics/log.hpp"
#include "os/self.hpp"
#include "rpc/lines.hpp"

namespace manage {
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

void print_styled(Style style, std::string_view line) {
  constexpr std::array codes{0, 1, 32, 33, 31};
  const bool in_colour =
      style != Style::plain && os::terminal_columns() && os::variable("NO_COLOR").value_or("").empty();
  const auto text = logging::printable(line);
  print(in_colour ? fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(style)), text) : text);
}

void ProgressLine::show(std::string_view text) {
  const auto columns = os::terminal_columns(STDERR_FILENO);
  if (!columns || (!std::exchange(is_shown_, !text.empty()) && text.empty())) return;
  os::write_to_stderr("\r\x1b[K" + std::string{text.substr(0, *columns - 1)});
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
    const bool fits = !columns || *columns < 4 || fmt::format("{:.{}}", line, *columns) == line;
    return fits ? line : fmt::format("{:.{}}...", line, *columns - 3);
  };
  if (columns && !rows.empty()) print_styled(Style::bold, line_of(heading));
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

}  // namespace manage
