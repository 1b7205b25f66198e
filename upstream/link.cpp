#include "upstream/link.hpp"

#include <fmt/format.h>

namespace upstream {

using protocol::Method;

void Link::send_text(std::string_view message) {
  protocol::Splice unedited{message};
  send(unedited, nullptr);
}

void Link::cancel(CallId id, std::string_view reason) {
  const auto because = reason.empty() ? "" : R"(,"reason":)" + protocol::quote(reason);
  send_text(protocol::notification(Method::cancelled, fmt::format(R"({{"requestId":{}{}}})", id, because)));
}

void Link::confirm_handshake(const rpc::Task& then) {
  send_text(protocol::notification(Method::initialized));
  then();
}

}  // namespace upstream
