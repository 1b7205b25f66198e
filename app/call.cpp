// `call`: one call of one tool.
#include <fmt/format.h>

#include "app/commands.hpp"
#include "manage/terminal.hpp"
#include "manage/trial.hpp"

namespace app {
namespace {

using protocol::Field;

std::string params_for(const Options& options) {
  const auto arguments =
      options.arguments == "-" ? os::read_to_end(os::StandardStreams{}.input()) : options.arguments;
  // On its own first, so that text which closes the object cannot add params.
  const protocol::OwnedMessage alone{fmt::format("[{}]", arguments)};
  const auto values = alone[Field::root].elements();
  if (values.size() != 1 || !values.front().is_object()) {
    throw config::Error{
        fmt::format(R"(The arguments must be one JSON object, such as '{{"a":2}}', and this {}.)",
                    alone.flaw() == protocol::Flaw::none ? "is something else" : describe(alone.flaw()))};
  }
  return fmt::format(R"({{"name":{},"arguments":{}}})", protocol::quote(options.name), values.front().text());
}

void print_content(const protocol::Message& reply) {
  const auto blocks = reply[Field::content].elements();
  for (const auto block : blocks)
    manage::print_text(block["type"].is("text") ? block["text"].string() : std::string{block.text()});
  if (blocks.empty() && reply.has(Field::structured_content))
    manage::print_text(reply[Field::structured_content].text());
}

}  // namespace

ExitStatus call(const Options& options) {
  const auto params = params_for(options);
  manage::Trial trial{load_config(options), options.profile};
  const auto reply = trial.request(protocol::Method::tools_call, params);
  if (reply.kind() == protocol::Kind::error) {
    manage::complain(describe_error(reply));
    trial.complain_of_trouble();
    return work_failed;
  }
  if (options.json) {
    manage::print(reply[Field::result].text());
  } else {
    print_content(reply);
  }
  if (!reply[Field::is_error].is_true()) return done;
  trial.complain_of_trouble();
  return work_failed;
}

}  // namespace app
