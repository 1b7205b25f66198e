// One HTTP response as an outlet. It is plain JSON unless something has to be sent before the reply.
#pragma once

#include "front/outlet.hpp"
#include "rpc/http_server.hpp"

namespace front {

// What the request's Accept header lets the response be.
struct Accepts {
  bool json = true;
  bool events = true;
};

class HttpOutlet : public Outlet {
 public:
  explicit HttpOutlet(const protocol::Budget& budget) : budget_{budget} {}

  // `headers` go on the response, whatever its kind.
  void attach(rpc::HttpConnection& connection, Accepts accepts, std::string headers);
  // That connection has gone, or has moved on to its next request.
  void detach(const rpc::HttpConnection& connection);
  // Ends a stream as if its client had hung up.
  void cut_off();
  // Turns the response into a stream, which can be kept alive. Returns false if it cannot be one.
  bool open_stream();
  bool is_attached() const { return connection_ != nullptr; }

  bool send(protocol::Splice& message) override;
  void finish(protocol::Splice& reply, int status) override;
  void abandon() override;
  bool is_behind() const override {
    return connection_ != nullptr && connection_->backlog() > tolerated_backlog;
  }
  std::string_view header(std::string_view name) const override {
    return connection_ != nullptr ? connection_->request()[name] : "";
  }
  void on_hangup(rpc::Task task) override { on_hangup_ = std::move(task); }
  std::optional<protocol::Error> vet(std::span<const rpc::MirroredArgument> mirrored,
                                     protocol::Json arguments) const override;

 protected:
  virtual void on_stream_opened() {}
  virtual void send_event(protocol::Splice& message, bool is_last);
  void write_event(std::string_view id, protocol::Splice& message);
  void close_stream();

  rpc::HttpConnection* connection_ = nullptr;
  bool is_stream_ = false;

 private:
  const protocol::Budget& budget_;
  Accepts accepts_;
  std::string headers_;
  rpc::Task on_hangup_;
};

}  // namespace front
