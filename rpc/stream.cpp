#include "rpc/stream.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "rpc/poller.hpp"

namespace rpc {
namespace {

using Next = Transfer::Next;

constexpr std::size_t large_transfer = 32 * 1024;

// A socket's own calls skip the file layer. Made directly, they also skip libc's check for a cancelled
// thread.
template <bool IsSocket>
class Plain final : public Channel {
 public:
  // One read for each wake-up: a second would nearly always find nothing, and would let one peer hog the
  // loop.
  Transfer read(int descriptor, std::span<char> into) override {
    const auto count =
        IsSocket ? ::syscall(SYS_recvfrom, descriptor, into.data(), into.size(), 0, nullptr, nullptr)
                 : ::read(descriptor, into.data(), into.size());
    return count == 0 ? Transfer{0, Next::ended} : outcome(count, Next::wait_readable);
  }
  Transfer write(int descriptor, std::string_view bytes) override {
    return outcome(
        IsSocket ? ::syscall(SYS_sendto, descriptor, bytes.data(), bytes.size(), MSG_NOSIGNAL, nullptr, 0)
                 : ::write(descriptor, bytes.data(), bytes.size()),
        Next::wait_writable);
  }
  void end_output(int descriptor) override { ::shutdown(descriptor, SHUT_WR); }

 private:
  static Transfer outcome(ssize_t count, Next next) {
    if (count >= 0) return {static_cast<std::size_t>(count), next};
    if (errno == EAGAIN || errno == EINTR) return {0, next};
    return {0, Next::ended, std::generic_category().message(errno)};
  }
};

Channel& plain_channel(int descriptor) {
  static Plain<true> for_sockets;
  static Plain<false> for_others;
  return os::is_socket(descriptor) ? static_cast<Channel&>(for_sockets) : for_others;
}

}  // namespace

// It outlives its Stream until the end of the turn, which a null listener shows.
class Stream::State final : public Poller::Target, public std::enable_shared_from_this<State> {
 public:
  State(Loop& loop, os::Fd descriptor, Listener& listener, std::unique_ptr<Channel> tls)
      : loop_{loop},
        descriptor_{std::move(descriptor)},
        listener_{&listener},
        tls_{std::move(tls)},
        channel_{tls_ ? *tls_ : plain_channel(descriptor_.get())} {
    os::set_non_blocking(descriptor_.get());
  }

 private:
  friend class Stream;

  // TLS may need to write in order to read, and the reverse, so each side notes what it waits for.
  bool needs(Next what) const {
    return (reading_ && read_needs_ == what) || (flushing_ && write_needs_ == what);
  }

  void await() {
    const os::Interest wanted{needs(Next::wait_readable), needs(Next::wait_writable)};
    const bool is_always_ready =
        wanted != interest_ && !loop_.poller().change(descriptor_.get(), interest_, wanted, *this);
    if (!is_always_ready) interest_ = wanted;
    if ((is_always_ready || needs(Next::go_on)) && !std::exchange(is_due_, true))
      loop_.poller().soon(shared_from_this());
  }

  void on_ready(os::Interest ready) override {
    const bool is_turn = !ready;
    if (is_turn) is_due_ = false;
    const auto has_come = [&](Next what) {
      return is_turn                       ? what == Next::go_on || !interest_
             : what == Next::wait_readable ? ready.readable
                                           : what == Next::wait_writable && ready.writable;
    };
    if (listener_ != nullptr && flushing_ && has_come(write_needs_)) flush();
    if (listener_ != nullptr && reading_ && has_come(read_needs_)) read();
    if (listener_ != nullptr) await();
  }

  void read() {
    const auto shared = loop_.poller().read_buffer();
    const auto transfer = channel_.read(descriptor_.get(), shared);
    loop_.read_at = Clock::now();
    read_needs_ = transfer.next;
    if (transfer.count >= large_transfer) loop_.tidy_soon();
    if (transfer.count > 0) listener_->on_bytes({shared.data(), transfer.count});
    if (listener_ == nullptr) return;
    if (transfer.next == Next::ended) {
      reading_ = false;
      listener_->on_end(transfer.error);
    }
  }

  void flush() {
    if (!out_.empty() && !output_failed_) {
      const auto transfer = channel_.write(descriptor_.get(), out_.view());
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
        write_needs_ = transfer.next;
        return;
      }
    }
    out_.clear();
    flushing_ = false;
    listener_->on_flushed();
  }

  Loop& loop_;
  os::Fd descriptor_;
  Listener* listener_;
  std::unique_ptr<Channel> tls_;
  Channel& channel_;
  protocol::Buffer out_;
  std::uint64_t written_ = 0;
  Next read_needs_ = Next::wait_readable;
  Next write_needs_ = Next::go_on;
  bool reading_ = false;
  bool flushing_ = false;
  bool output_failed_ = false;
  os::Interest interest_;
  bool is_due_ = false;
};

Stream::Stream(Loop& loop, os::Fd descriptor, Listener& listener, std::unique_ptr<Channel> tls)
    : state_{std::make_shared<State>(loop, std::move(descriptor), listener, std::move(tls))} {}

Stream::~Stream() {
  state_->listener_ = nullptr;
  state_->out_.clear();
  state_->out_.charge_to(nullptr);
  release();
  state_->loop_.retire(state_);
}

os::Fd Stream::release() {
  state_->reading_ = state_->flushing_ = false;
  state_->await();
  return std::move(state_->descriptor_);
}

void Stream::start_reading() {
  if (state_->read_needs_ == Next::ended || std::exchange(state_->reading_, true)) return;
  state_->await();
}

void Stream::pause_reading() { state_->reading_ = false; }

protocol::Buffer& Stream::out() {
  if (!std::exchange(state_->flushing_, true)) {
    state_->write_needs_ = Next::go_on;
    state_->await();
  }
  return state_->out_;
}

std::size_t Stream::backlog() const { return state_->out_.size(); }
std::uint64_t Stream::written() const { return state_->written_; }
void Stream::charge_to(protocol::Account* account) { state_->out_.charge_to(account); }
void Stream::end_output() { state_->channel_.end_output(descriptor()); }
int Stream::descriptor() const { return state_->descriptor_.get(); }

}  // namespace rpc
