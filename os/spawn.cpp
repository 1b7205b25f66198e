#include "os/spawn.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <boost/asio/io_context.hpp>
#include <boost/process/v2/process.hpp>
// This one needs the one above.
#include <boost/process/v2/posix/vfork_launcher.hpp>
#include <csignal>
#include <numeric>
#include <sstream>

namespace os {
namespace {

namespace bp = boost::process::v2;

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

// The last two hooks run between vfork and exec, in the parent's memory: system calls only.
struct Setup {
  bp::error_code on_setup(bp::posix::default_launcher& launcher, const bp::filesystem::path& /*program*/,
                          const char* const*& command_line) const {
    command_line = arguments.data();
    launcher.env = variables.data();
    launcher.fd_whitelist.resize(descriptors.size());
    std::iota(launcher.fd_whitelist.begin(), launcher.fd_whitelist.end(), 0);
    return {};
  }

  bp::error_code on_exec_setup(bp::posix::default_launcher& /*launcher*/,
                               const bp::filesystem::path& /*program*/,
                               const char* const*& /*command_line*/) const {
    bool done = ::setsid() >= 0 && (folder.empty() || ::chdir(folder.c_str()) == 0);
    for (int place = 0; const auto& descriptor : descriptors)
      done = done && ::dup2(descriptor.get(), place++) >= 0;
    if (!done) return {errno, boost::system::system_category()};

    for (int signal = 1; signal < NSIG; ++signal) std::signal(signal, SIG_DFL);
    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    return {};
  }

  // Boost would call exit(), and so run the parent's destructors.
  void on_exec_error(auto&&... /*unused*/) const { ::_exit(127); }

  std::vector<const char*> arguments;
  std::vector<const char*> variables;
  std::vector<Fd> descriptors;
  Path folder;
};

}  // namespace

Path find_program(const std::string& name, const Environment& environment) {
  const auto runnable = [](const Path& file) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(file, ignored) && ::access(file.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runnable(name) ? name : "";

  const auto path = environment.find("PATH");
  std::istringstream folders{path != environment.end() ? path->second : "/usr/local/bin:/usr/bin:/bin"};
  for (std::string folder; std::getline(folders, folder, ':');) {
    // A relative entry would run a program from whatever folder the gateway was started in.
    if (folder.starts_with('/') && runnable(Path{folder} / name)) return Path{folder} / name;
  }
  return {};
}

pid_t spawn(const Command& command, const std::vector<int>& descriptors) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : command.environment)
    variables.emplace_back(name).append("=").append(value);
  Setup setup{c_strings(command.arguments), c_strings(variables), {}, command.folder};
  // Copies above all the places, so that putting one in its place overwrites no other.
  for (const int descriptor : descriptors) {
    setup.descriptors.emplace_back(checked(::fcntl(descriptor, F_DUPFD_CLOEXEC, descriptors.size()), "dup"));
  }

  // The launcher tells its context of the fork from inside the child, which would wreck the real loop's.
  boost::asio::io_context unused;
  bp::error_code error;
  auto process = bp::posix::vfork_launcher{}(unused.get_executor(), error, command.program.string(),
                                             std::vector<std::string>{}, setup);
  if (error) throw std::system_error{error.value(), std::generic_category()};
  const auto id = process.id();
  process.detach();  // the destructor would kill it
  return id;
}

bool run(const Command& command) {
  const pid_t child = spawn(command, {STDIN_FILENO, STDERR_FILENO, STDERR_FILENO});
  int status = 0;
  checked(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), "waitpid");
  return status == 0;
}

Path own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace os
