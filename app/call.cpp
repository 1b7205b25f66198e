// `call`: one call of one tool.
#include <fmt/format.h>

#include "app/commands.hpp"
#include "app/local_client.hpp"
#include "app/terminal.hpp"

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
    print_text(block["type"].is("text") ? block["text"].string() : std::string{block.text()});
  if (blocks.empty() && reply.has(Field::structured_content))
    print_text(reply[Field::structured_content].text());
}

}  // namespace

ExitStatus call(const Options& options) {
  const auto params = params_for(options);
  LocalClient client{load_config(options)};
  const auto reply = client.request(protocol::Method::tools_call, params);
  if (reply.kind() == protocol::Kind::error) {
    complain(describe_error(reply));
    client.complain_of_failures();
    return work_failed;
  }
  if (options.json) {
    print(reply[Field::result].text());
  } else {
    print_content(reply);
  }
  return reply[Field::is_error].is_true() ? work_failed : done;
}

}  // namespace app
