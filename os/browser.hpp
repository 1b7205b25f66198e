// Shows a page to the person at this machine.
#pragma once

#include <string>

namespace os {

// Runs $BROWSER, or xdg-open where there is a display, and never through a shell. Returns whether it did.
bool open_browser(const std::string& url);

}  // namespace os
