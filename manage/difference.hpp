// Shows how a text would change.
#pragma once

#include <string>
#include <string_view>

namespace manage {

// As `diff -u` has it, without the two lines that name the files. Empty if the texts are equal.
std::string difference(std::string_view before, std::string_view after);

// In colour on a terminal.
void print_difference(std::string_view title, std::string_view difference);

}  // namespace manage
