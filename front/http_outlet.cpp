#include "front/http_outlet.hpp"

#include <fmt/format.h>

namespace front {

void HttpOutlet::attach(rpc::HttpConnection& connection, Accepts accepts, std::string headers) {
  connection_ = &connection;
  accepts_ = accepts;
  headers_ = std::move(headers);
}

void HttpOutlet::detach(const rpc::HttpConnection& connection) {
  if (connection_ != &connection) return;  // it has finished, or has been resumed on another
  connection_ = nullptr;
  if (on_hangup_) std::exchange(on_hangup_, nullptr)();
}

void HttpOutlet::cut_off() {
  if (!open_stream()) return;
  close_stream();
  if (on_hangup_) std::exchange(on_hangup_, nullptr)();
}

bool HttpOutlet::open_stream() {
  if (connection_ == nullptr || connection_->is_streaming() || !accepts_.events) return is_stream_;
  connection_->open_events(std::exchange(headers_, {}));
  is_stream_ = true;
  on_stream_opened();
  return true;
}

bool HttpOutlet::send(protocol::Splice& message) {
  if (!open_stream()) return false;
  send_event(message, false);
  return true;
}

void HttpOutlet::finish(protocol::Splice& reply, int status) {
  if (!accepts_.json && status == 200) open_stream();
  if (is_stream_) {
    send_event(reply, true);
    close_stream();
  } else if (connection_ != nullptr) {
    std::exchange(connection_, nullptr)->respond_json(status, headers_, reply);
  }
}

void HttpOutlet::abandon() {
  // The response to a request is JSON or a stream, and only a stream can be empty.
  if (connection_ != nullptr && !connection_->is_streaming()) connection_->open_events(headers_);
  close_stream();
}

void HttpOutlet::send_event(protocol::Splice& message, bool /*is_last*/) { write_event({}, message); }

void HttpOutlet::write_event(std::string_view id, protocol::Splice& message) {
  if (connection_ == nullptr) return;
  if (connection_->backlog() > tolerated_backlog + budget_.message) {
    connection_->abort_soon();
  } else {
    connection_->send_event(id, message);
  }
}

void HttpOutlet::close_stream() {
  if (connection_ != nullptr) std::exchange(connection_, nullptr)->close_events();
}

std::optional<protocol::Error> HttpOutlet::vet(std::span<const rpc::MirroredArgument> mirrored,
                                               protocol::Json arguments) const {
  for (const auto& argument : mirrored) {
    const auto header = connection_->request().find(argument.header);
    const auto said = header ? rpc::decode_header_value(*header) : std::nullopt;
    const auto meant = argument.text_in(arguments);
    const auto number = [](const std::optional<std::string>& text) {
      return text ? protocol::Json{*text}.number() : std::nullopt;
    };
    const bool agree = said == meant || (argument.value_in(arguments).is_number() && number(said) &&
                                         number(said) == number(meant));
    if (!agree || header.has_value() != said.has_value() || connection_->request().repeats(argument.header)) {
      return protocol::Error{
          protocol::ErrorCode::header_mismatch,
          fmt::format("The {} header must repeat its argument, and be absent without it.", argument.header)};
    }
  }
  return std::nullopt;
}

}  // namespace front
