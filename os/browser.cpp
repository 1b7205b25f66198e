#include "os/browser.hpp"

#include <fcntl.h>

#include <sstream>

#include "os/spawn.hpp"

namespace os {

bool open_browser(const std::string& url) {
  const bool has_display = variable("DISPLAY") || variable("WAYLAND_DISPLAY") || variable("WSL_DISTRO_NAME");
  // By custom, a list of commands between colons, in which %s stands for the URL.
  std::istringstream choices{variable("BROWSER").value_or(has_display ? "xdg-open:wslview" : "")};
  for (std::string choice; std::getline(choices, choice, ':');) {
    Command command{find_program(choice, environment()), {choice}, environment()};
    if (command.program.empty()) {  // so it is no path with spaces in it
      command.arguments.clear();
      std::istringstream words{choice};
      for (std::string word; words >> word;) command.arguments.push_back(word == "%s" ? url : word);
      if (!command.arguments.empty())
        command.program = find_program(command.arguments.front(), command.environment);
    }
    if (command.program.empty()) continue;
    if (choice.find("%s") == std::string::npos) command.arguments.push_back(url);
    try {
      const Fd nothing{checked(::open("/dev/null", O_RDWR | O_CLOEXEC), "open")};
      spawn(command, {nothing.get(), nothing.get(), nothing.get()});
      return true;
    } catch (const std::system_error&) {
      continue;
    }
  }
  return false;
}

}  // namespace os
