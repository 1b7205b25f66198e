#include "os/container.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace os {
namespace {

using Words = std::vector<std::string>;

// The `run` of `docker [options] [container] run`, and not of `docker compose run` or `docker exec x run`.
Words::iterator find_verb(Words& words) {
  constexpr std::array switches{"-D", "--debug", "--tls", "--tlsverify", "-r", "--remote", "--syslog"};
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    if (*word == "run") return word;
    if (*word == "container") continue;
    if (!word->starts_with('-')) break;
    const bool takes_next = word->find('=') == std::string::npos &&
                            (word->starts_with("--") || word->size() == 2) &&
                            std::ranges::find(switches, *word) == switches.end();
    if (takes_next && ++word == words.end()) break;
  }
  return words.end();
}

}  // namespace

std::optional<Container> track_container(Command& command) {
  auto& words = command.arguments;
  const auto name = command.program.filename();
  const auto verb = name == "docker" || name == "podman" ? find_verb(words) : words.end();
  if (verb == words.end()) return std::nullopt;

  Container container{.id_file = {}, .engine = {words.begin(), verb}};
  constexpr std::string_view joined = "--cidfile=";
  for (auto word = verb; word != words.end(); ++word) {
    if (word->starts_with(joined)) container.id_file = command.folder / word->substr(joined.size());
    if (*word == "--cidfile" && word + 1 != words.end()) container.id_file = command.folder / word[1];
  }
  if (!container.id_file.empty()) {
    // The engine refuses a file that exists, and the container that it names is not ours.
    return std::filesystem::exists(container.id_file) ? std::nullopt : std::optional{container};
  }

  auto folder = (std::filesystem::temp_directory_path() / "mcp-gateway-XXXXXX").string();
  if (::mkdtemp(folder.data()) == nullptr) checked(-1, "cannot make " + folder);
  container.id_file = Path{folder} / "container-id";
  container.owns_folder = true;
  words.insert(verb + 1, {"--cidfile", container.id_file.string()});
  return container;
}

std::optional<Command> removal_of(const Container& container, const Command& run) {
  std::string id;
  std::ifstream{container.id_file} >> id;
  if (id.empty() || id.find_first_not_of("0123456789abcdef") != std::string::npos) return std::nullopt;
  auto removal = run;
  removal.arguments = container.engine;
  removal.arguments.insert(removal.arguments.end(), {"rm", "--force", id});
  return removal;
}

void forget_container(const Container& container) {
  std::error_code ignored;
  std::filesystem::remove(container.id_file, ignored);
  if (container.owns_folder) std::filesystem::remove(container.id_file.parent_path(), ignored);
}

}  // namespace os
