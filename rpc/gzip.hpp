// Decodes a gzip body piece by piece, so that a bomb never lies in memory whole.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

struct z_stream_s;

namespace rpc {

class Gunzip {
 public:
  Gunzip();
  ~Gunzip();

  // Stops early if `on_piece` returns false. Returns false if the data is corrupt.
  bool feed(std::string_view bytes, const std::function<bool(std::string_view)>& on_piece);

 private:
  std::unique_ptr<z_stream_s> stream_;
};

}  // namespace rpc
