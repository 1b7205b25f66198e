#include "rpc/stream.hpp"

#include <sys/socket.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>

namespace rpc {
namespace {

namespace asio = boost::asio;
using Descriptor = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;
using Next = Transfer::Next;

constexpr std::size_t read_size = 256 * 1024;
constexpr std::size_t large_transfer = 32 * 1024;

class Plain final : public Channel {
 public:
  // One read for each wake-up: a second would nearly always find nothing, and would let one peer hog the
  // loop.
  Transfer read(int descriptor, std::span<char> into) override {
    const auto count = ::read(descriptor, into.data(), into.size());
    return count == 0 ? Transfer{0, Next::ended} : outcome(count, Next::wait_readable);
  }
  Transfer write(int descriptor, std::string_view bytes) override {
    return outcome(::write(descriptor, bytes.data(), bytes.size()), Next::wait_writable);
  }
  void end_output(int descriptor) override { ::shutdown(descriptor, SHUT_WR); }

 private:
  static Transfer outcome(ssize_t count, Next next) {
    if (count >= 0) return {static_cast<std::size_t>(count), next};
    if (errno == EAGAIN || errno == EINTR) return {0, next};
    return {0, Next::ended, std::generic_category().message(errno)};
  }
};

Plain plain;

}  // namespace

// Handlers keep the state alive after its Stream has gone, which a null listener shows.
class Stream::State : public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, os::Fd descriptor, Listener& listener, std::unique_ptr<Channel> tls)
      : loop_{loop},
        descriptor_{loop.context().get_executor(), descriptor.release()},
        listener_{&listener},
        tls_{std::move(tls)} {
    descriptor_.native_non_blocking(true);
  }

 private:
  friend class Stream;

  Channel& channel() { return tls_ ? *tls_ : plain; }

  // TLS may need to write in order to read, and the reverse, so each side notes what it waits for.
  void await(Next what) {
    if (what == Next::go_on) {
      asio::post(descriptor_.get_executor(), [self = shared_from_this()] { self->on_ready(Next::go_on); });
      return;
    }
    const bool readable = what == Next::wait_readable;
    if (std::exchange(readable ? awaiting_readable_ : awaiting_writable_, true)) return;
    // A plain file cannot be waited for. That error comes at once, and means that it is ready.
    descriptor_.async_wait(readable ? Descriptor::wait_read : Descriptor::wait_write,
                           [self = shared_from_this(), what, readable](boost::system::error_code /*error*/) {
                             (readable ? self->awaiting_readable_ : self->awaiting_writable_) = false;
                             self->on_ready(what);
                           });
  }

  void on_ready(Next what) {
    if (listener_ != nullptr && flushing_ && write_needs_ == what) flush();
    if (listener_ != nullptr && reading_ && read_needs_ == what) read();
  }

  void read() {
    static std::array<char, read_size + protocol::padding> shared;
    const auto transfer = channel().read(descriptor_.native_handle(), {shared.data(), read_size});
    loop_.read_at = Clock::now();
    read_needs_ = transfer.next;
    if (transfer.count >= large_transfer) loop_.tidy_soon();
    if (transfer.count > 0) listener_->on_bytes({shared.data(), transfer.count});
    if (listener_ == nullptr) return;
    if (transfer.next == Next::ended) {
      reading_ = false;
      listener_->on_end(transfer.error);
    } else if (reading_) {
      await(read_needs_);
    }
  }

  void flush() {
    if (!out_.empty() && !output_failed_) {
      const auto transfer = channel().write(descriptor_.native_handle(), out_.view());
      written_ += transfer.count;
      out_.consume(transfer.count);
      if (transfer.next == Next::ended) {
        output_failed_ = true;
        out_.clear();
        flushing_ = false;
        listener_->on_end(transfer.error);
        return;
      }
      if (!out_.empty()) {
        await(write_needs_ = transfer.next);
        return;
      }
    }
    out_.clear();
    flushing_ = false;
    listener_->on_flushed();
  }

  Loop& loop_;
  Descriptor descriptor_;
  Listener* listener_;
  std::unique_ptr<Channel> tls_;
  protocol::Buffer out_;
  std::uint64_t written_ = 0;
  Next read_needs_ = Next::wait_readable;
  Next write_needs_ = Next::go_on;
  bool reading_ = false;
  bool flushing_ = false;
  bool output_failed_ = false;
  bool awaiting_readable_ = false;
  bool awaiting_writable_ = false;
};

Stream::Stream(Loop& loop, os::Fd descriptor, Listener& listener, std::unique_ptr<Channel> tls)
    : state_{std::make_shared<State>(loop, std::move(descriptor), listener, std::move(tls))} {}

Stream::~Stream() {
  state_->listener_ = nullptr;
  state_->out_.clear();
  state_->out_.charge_to(nullptr);
  // Asio's close() would leave a descriptor that has copies, such as stdin, registered with epoll.
  if (state_->descriptor_.is_open()) release();
}

void Stream::start_reading() {
  if (state_->read_needs_ == Next::ended || std::exchange(state_->reading_, true)) return;
  state_->await(state_->read_needs_);
}

void Stream::pause_reading() { state_->reading_ = false; }

protocol::Buffer& Stream::out() {
  if (!std::exchange(state_->flushing_, true)) state_->await(state_->write_needs_ = Next::go_on);
  return state_->out_;
}

std::size_t Stream::backlog() const { return state_->out_.size(); }
std::uint64_t Stream::written() const { return state_->written_; }
void Stream::charge_to(protocol::Account* account) { state_->out_.charge_to(account); }
void Stream::end_output() { state_->channel().end_output(descriptor()); }
os::Fd Stream::release() { return os::Fd{state_->descriptor_.release()}; }
int Stream::descriptor() const { return state_->descriptor_.native_handle(); }

}  // namespace rpc
