#include "protocol/buffer.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

namespace protocol {
namespace {

constexpr std::size_t least_capacity = 512;

constinit thread_local Account all;

}  // namespace

bool Budget::is_spent(const Account* account) const {
  return all.held > memory || (account != nullptr && account->held > memory / 4);
}

void Buffer::charge_to(Account* account) {
  if (account_ != nullptr) account_->held -= capacity_;
  account_ = account;
  if (account_ != nullptr) account_->held += capacity_;
}

void Buffer::grow(std::size_t more) {
  // Moving the bytes down only once as many have been consumed keeps the cost linear.
  if (begin_ > 0 && begin_ >= size()) {
    std::memmove(data_, data_ + begin_, size());
    end_ -= std::exchange(begin_, 0);
  }
  const auto needed = end_ + more + padding;
  if (needed <= capacity_) return;

  const auto capacity = std::max({needed, capacity_ + capacity_ / 2, least_capacity});
  auto* grown = static_cast<char*>(std::realloc(data_, capacity));
  if (grown == nullptr) throw std::bad_alloc{};
  data_ = grown;
  set_capacity(capacity);
}

void Buffer::release() {
  std::free(std::exchange(data_, nullptr));
  begin_ = end_ = 0;
  set_capacity(0);
}

void Buffer::set_capacity(std::size_t capacity) {
  all.held = all.held - capacity_ + capacity;
  if (account_ != nullptr) account_->held = account_->held - capacity_ + capacity;
  capacity_ = capacity;
}

void Buffer::swap(Buffer& other) noexcept {
  std::swap(data_, other.data_);
  std::swap(begin_, other.begin_);
  std::swap(end_, other.end_);
  std::swap(capacity_, other.capacity_);
  std::swap(account_, other.account_);
}

}  // namespace protocol
