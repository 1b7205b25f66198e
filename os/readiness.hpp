// A set of descriptors that tells which are ready, for as long as they are.
#pragma once

#include <functional>

#include "os/fd.hpp"

namespace os {

struct Interest {
  bool readable = false;
  bool writable = false;

  explicit operator bool() const { return readable || writable; }
  bool operator==(const Interest&) const = default;
};

class ReadinessSet {
 public:
  ReadinessSet();

  // It is readable while any in the set is ready.
  Fd descriptor() const;

  // Returns false for what cannot be waited for, such as a plain file, which is always ready.
  bool change(int descriptor, Interest was, Interest now, void* owner);
  void for_each_ready(const std::function<void(void* owner, Interest ready)>& visit) const;

 private:
  Fd set_;
};

bool is_socket(int descriptor);
void set_non_blocking(int descriptor);

}  // namespace os
