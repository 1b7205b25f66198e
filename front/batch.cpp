#include "front/batch.hpp"

namespace front {
namespace {

using protocol::ErrorCode;
using protocol::Field;

constexpr std::size_t most_members = 1000;

class BatchOutlet final : public Outlet {
 public:
  explicit BatchOutlet(OutletPtr outlet) : outlet_{std::move(outlet)} {}

  void expect() { ++awaited_; }

  bool send(protocol::Splice& message) override { return outlet_->send(message); }
  bool is_behind() const override { return outlet_->is_behind(); }

  void finish(protocol::Splice& reply, int /*status*/) override {
    replies_.append(replies_.empty() ? "[" : ",");
    reply.append_to(replies_);
    abandon();
  }

  void abandon() override {
    if (--awaited_ > 0) return;
    if (replies_.empty()) {
      outlet_->abandon();
      return;
    }
    replies_.append("]");
    outlet_->finish_text(replies_.view());
  }

 private:
  OutletPtr outlet_;
  protocol::Buffer replies_;
  std::size_t awaited_ = 1;  // one for the batch itself, until all its members are in
};

}  // namespace

bool receive_batch(const protocol::Message& batch, const OutletPtr& outlet, const Receive& receive) {
  if (const auto size = batch[Field::root].size(); size == 0 || size > most_members) {
    outlet->finish_text(
        protocol::error({}, {ErrorCode::invalid_request, "A batch holds from 1 to 1,000 messages."}), 400);
    return true;
  }
  const auto together = std::make_shared<BatchOutlet>(outlet);
  bool has_requests = false;
  for (const auto member : batch[Field::root].elements()) {
    const protocol::OwnedMessage message{member.text()};
    const bool is_fit = member.is_object() && message.flaw() == protocol::Flaw::none &&
                        message.method() != protocol::Method::initialize &&
                        !message.has(Field::protocol_version);
    if (!is_fit || message.kind() == protocol::Kind::request) {
      has_requests = true;
      together->expect();
    }
    if (is_fit) {
      receive(message, together);
    } else {
      const auto flaw =
          message.flaw() == protocol::Flaw::ambiguous ? message.flaw() : protocol::Flaw::not_jsonrpc;
      together->finish_text(protocol::error(protocol::Remnant{flaw, message}.scanned_id, error_for(flaw)));
    }
  }
  if (has_requests) together->abandon();
  return has_requests;
}

}  // namespace front
