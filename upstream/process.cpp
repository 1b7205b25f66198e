#include "upstream/process.hpp"

#include "metrics/log.hpp"
#include "rpc/lines.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

// Reads a pipe to its end, a line at a time. A very long line is cut short.
class LineDrain final : private rpc::Stream::Listener {
 public:
  using OnLine = std::function<void(const std::string&)>;

  LineDrain(rpc::Loop& loop, os::Fd pipe, OnLine on_line, rpc::Task on_end = nullptr)
      : on_line_{std::move(on_line)}, on_end_{std::move(on_end)}, stream_{loop, std::move(pipe), *this} {
    stream_.start_reading();
  }

 private:
  static constexpr std::size_t longest_line = 8192;

  void add(std::string_view piece) { line_ += piece.substr(0, longest_line - line_.size()); }
  void end_line() {
    if (line_.ends_with('\r')) line_.pop_back();
    if (line_.size() == longest_line) line_ += "...";
    if (!line_.empty()) on_line_(std::exchange(line_, {}));
  }
  void on_bytes(std::string_view bytes) override {
    add(rpc::split_lines(bytes, [this](std::string_view last) {
      add(last);
      end_line();
    }));
  }
  void on_end(const std::string& /*error*/) override {
    end_line();
    if (on_end_) on_end_();
  }

  OnLine on_line_;
  rpc::Task on_end_;
  std::string line_;
  rpc::Stream stream_;
};

}  // namespace

// The keepers' table shares it, so that stderr is drained until the tree is gone.
class Process::State {
 public:
  explicit State(Server& server)
      : loop{server.context.loop}, name{server.name}, last_words{server.last_words} {}

  std::unique_ptr<LineDrain> log(os::Fd pipe) {
    return std::make_unique<LineDrain>(loop, std::move(pipe), [this](const std::string& line) {
      logging::info("[{}] {}", name, line);
      last_words->add(line);
    });
  }

  void tell_exit(const std::string& ending) {
    if (on_exit) std::exchange(on_exit, nullptr)(ending);
  }

  rpc::Loop& loop;
  std::string name;
  std::shared_ptr<LastWords> last_words;
  OnExit on_exit;
  rpc::Task on_gone;
  bool gone = false;
  os::Child child;
  std::unique_ptr<LineDrain> errors;
  std::unique_ptr<LineDrain> output;
  std::unique_ptr<LineDrain> lifeline;
};

Process::Process(Server& server, const os::Fd& lock, OnExit on_exit)
    : state_{std::make_shared<State>(server)} {
  const auto& program = *server.settings.program;
  os::Command command{os::find_program(program.command, program.environment), program.args,
                      program.environment, program.cwd};
  command.arguments.insert(command.arguments.begin(), program.command);

  command.environment[config::ancestors_variable] = server.context.ancestors;

  auto& counts = server.metrics;
  auto& state = *state_;
  state.child = server.context.keepers.start(std::move(command), program.keep_descendants, lock,
                                             [state = state_, &counts](double cpu_seconds) {
                                               counts.keepers.erase(state->child.keeper);
                                               counts.ended_cpu_seconds += cpu_seconds;
                                               state->gone = true;
                                               if (state->on_gone) std::exchange(state->on_gone, nullptr)();
                                               state->loop.retire(state);  // its last lines may be unread
                                             });
  counts.keepers.insert(state.child.keeper);
  state.last_words->clear();
  state.on_exit = std::move(on_exit);
  state.errors = state.log(std::move(state.child.errors));
  state.lifeline = std::make_unique<LineDrain>(
      state.loop, std::move(state.child.lifeline),
      [&state](const std::string& ending) { state.tell_exit(ending); },
      [&state] { state.tell_exit("lost its keeper, and was stopped"); });
}

Process::~Process() { stop(nullptr); }

os::Fd Process::take_input() { return std::move(state_->child.input); }
os::Fd Process::take_output() { return std::move(state_->child.output); }
void Process::log_output() { state_->output = state_->log(take_output()); }
int Process::keeper() const { return state_->child.keeper; }

void Process::stop(rpc::Task then) {
  state_->on_exit = nullptr;
  state_->child.input = {};
  state_->loop.retire(std::move(state_->lifeline));
  if (state_->gone && then) {
    then();
  } else {
    state_->on_gone = std::move(then);
  }
}

}  // namespace upstream
