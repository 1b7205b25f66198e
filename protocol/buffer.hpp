// Bytes that the gateway holds for a peer, counted and ready for simdjson.
#pragma once

#include <cstddef>
#include <cstring>
#include <string_view>

namespace protocol {

// simdjson may read this far past the end of a text.
inline constexpr std::size_t padding = 64;

// What one client's buffers hold together.
struct Account {
  std::size_t held = 0;
};

struct Budget {
  std::size_t message = std::size_t{64} << 20U;
  std::size_t memory = std::size_t{1} << 30U;

  // Whether all buffers together are past `memory`, or the account's are past its quarter of that.
  bool is_spent(const Account* account) const;
};

// A queue of bytes, always followed by `padding` readable ones. An empty buffer holds no memory.
//
// A buffer stays on the thread that made it.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::string_view bytes) { append(bytes); }
  Buffer(Buffer&& other) noexcept { swap(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    swap(other);
    other.clear();
    return *this;
  }
  ~Buffer() { clear(); }

  std::string_view view() const { return {data_ + begin_, size()}; }
  std::size_t size() const { return end_ - begin_; }
  bool empty() const { return end_ == begin_; }

  // Adds `count` bytes for the caller to fill.
  char* extend(std::size_t count) {
    reserve(count);
    end_ += count;
    return data_ + end_ - count;
  }
  void append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }
  void reserve(std::size_t more) {
    if (end_ + more + padding > capacity_) grow(more);
  }
  void consume(std::size_t count) {
    begin_ += count;
    if (empty()) clear();
  }
  void clear() {
    if (data_ != nullptr) release();
  }

  // The account must outlive the buffer.
  void charge_to(Account* account);

 private:
  void grow(std::size_t more);
  void release();
  void set_capacity(std::size_t capacity);
  void swap(Buffer& other) noexcept;

  char* data_ = nullptr;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t capacity_ = 0;
  Account* account_ = nullptr;
};

}  // namespace protocol
