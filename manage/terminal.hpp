// What the commands print.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace manage {

// One line on stdout. Throws std::system_error if it cannot be written.
void print(std::string_view line);
// One line on stderr, after all that has been logged.
void complain(std::string_view text);

enum class Style : std::uint8_t { plain, bold, good, warning, bad };
// One line, shown as text whatever it holds, and in colour on a terminal.
void print_styled(Style style, std::string_view line);

// One line on a terminal's stderr, which is gone again in the end. Nothing in a pipe.
class ProgressLine {
 public:
  ~ProgressLine() { show({}); }
  void show(std::string_view text);

 private:
  bool is_shown_ = false;
};

// Columns are aligned and cut to fit on a terminal, and separated by tabs in a pipe. Cells are shown as
// text, whatever they hold.
using Row = std::vector<std::string>;
void print_table(const Row& heading, const std::vector<Row>& rows);

// Text from a server: as it is in a pipe, and without control characters on a terminal.
void print_text(std::string_view text);

}  // namespace manage
