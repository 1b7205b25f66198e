// The files of the status page, which the build takes from front/page/.
#pragma once

#include <string>
#include <string_view>

namespace front {

struct PageFile {
  std::string_view path;
  std::string_view type;
  std::string_view content;
};

const PageFile* find_page_file(std::string_view path);

// They let the page load and fetch nothing from elsewhere, and run no script but its own.
std::string page_headers(std::string_view type);

}  // namespace front
