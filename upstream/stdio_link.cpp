// The link to a child that speaks on its stdin and stdout.
#include <fmt/format.h>

#include "os/ports.hpp"
#include "rpc/lines.hpp"
#include "upstream/process.hpp"
#include "upstream/server.hpp"

namespace upstream {
namespace {

using namespace std::chrono_literals;

class StdioLink final : public Link, private rpc::Lines::Listener {
 public:
  StdioLink(Server& server, Link::Listener& listener)
      : loop_{server.context.loop},
        name_{server.name},
        listener_{&listener},
        process_{server, {}, [this](const std::string& ending) { on_exit(ending); }},
        lines_{std::make_unique<rpc::Lines>(loop_, process_.take_output(), process_.take_input(),
                                            server.context.limits.bytes,
                                            static_cast<rpc::Lines::Listener&>(*this))},
        last_chance_{loop_, [this] { report_loss(); }} {}

  void send(protocol::Splice& message, const Request* /*request*/) override { lines_->send(message); }
  std::size_t backlog() const override { return lines_->output().backlog(); }

  bool has_been_read() const override {
    return backlog() == 0 && os::unread_bytes(lines_->output().descriptor()) == 0;
  }

  std::string explain_silence() const override {
    if (has_been_read()) return {};
    const auto ports = os::ports_under(process_.keeper());
    if (ports.empty()) return "It has not read its stdin";
    return fmt::format(
        "It listens on port {0} and does not read its stdin, so it seems to speak only HTTP. "
        "Add url = \"http://127.0.0.1:{0}/mcp\" to servers.{1}",
        ports.front(), name_);
  }

  void close(rpc::Task then) override {
    listener_ = nullptr;
    loop_.retire(std::move(lines_));
    process_.stop(std::move(then));
  }

 private:
  void on_message(const protocol::Message& message) override {
    if (listener_ != nullptr) listener_->on_message(message, 0);
  }
  void on_unreadable(const protocol::Remnant& remnant) override {
    if (listener_ != nullptr) listener_->on_unreadable(remnant, 0);
  }

  void on_input_end() override {
    output_read_ = true;
    await_end("closed its stdout");
  }
  void on_output_failed() override { await_end("closed its stdin"); }
  void on_exit(const std::string& ending) {
    exited_ = true;
    ending_ = ending;
    await_end(ending);
  }

  // The exit status tells the cause, and the pipe may still hold replies, so both get a moment to come.
  void await_end(const std::string& sign) {
    if (ending_.empty()) ending_ = sign;
    last_chance_.no_later_than(rpc::Clock::now() + (exited_ && output_read_ ? 0ms : 100ms));
  }

  void report_loss() {
    if (listener_ != nullptr) listener_->on_lost({Cause::crash, ending_});
  }

  rpc::Loop& loop_;
  std::string name_;
  Link::Listener* listener_;
  Process process_;
  std::unique_ptr<rpc::Lines> lines_;
  rpc::Timer last_chance_;
  std::string ending_;
  bool exited_ = false;
  bool output_read_ = false;
};

}  // namespace

std::unique_ptr<Link> make_stdio_link(Server& server, Link::Listener& listener) {
  return std::make_unique<StdioLink>(server, listener);
}

}  // namespace upstream
