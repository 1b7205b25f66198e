#include "front/status_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace front {
namespace {

constexpr std::array files{
    PageFile{
        "/",
        "text/html",
#include "index.html.inc"
    },
    PageFile{
        "/page.css",
        "text/css",
#include "page.css.inc"
    },
    PageFile{
        "/page.js",
        "text/javascript",
#include "page.js.inc"
    },
};

}  // namespace

const PageFile* find_page_file(std::string_view path) {
  const auto* found = std::ranges::find(files, path, &PageFile::path);
  return found != files.end() ? found : nullptr;
}

std::string page_headers(std::string_view type) {
  return fmt::format(
      "Content-Type: {}; charset=utf-8\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
      "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
      "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'\r\n",
      type);
}

}  // namespace front
