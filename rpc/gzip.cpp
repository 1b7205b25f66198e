#include "rpc/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <new>

#include "protocol/buffer.hpp"

namespace rpc {

Gunzip::Gunzip() : stream_{std::make_unique<z_stream>()} {
  constexpr int gzip_only = 16;
  if (inflateInit2(stream_.get(), MAX_WBITS + gzip_only) != Z_OK) throw std::bad_alloc{};
}

Gunzip::~Gunzip() { inflateEnd(stream_.get()); }

bool Gunzip::feed(std::string_view bytes, const std::function<bool(std::string_view)>& on_piece) {
  constexpr std::size_t piece_size = 32 * 1024;
  std::array<char, piece_size + protocol::padding> piece;
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = static_cast<uInt>(bytes.size());
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(piece.data());
    stream_->avail_out = piece_size;
    const int status = inflate(stream_.get(), Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) return false;
    if (!on_piece({piece.data(), piece_size - stream_->avail_out})) break;
    if (status == Z_STREAM_END) inflateReset(stream_.get());  // another member may follow
  } while (stream_->avail_in > 0 || stream_->avail_out == 0);
  return true;
}

}  // namespace rpc
