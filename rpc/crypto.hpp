// Digests and random bytes, from OpenSSL.
#pragma once

#include <string>
#include <string_view>

namespace rpc {

// To be called first. A thread may still be inside OpenSSL when the program exits, so it is never torn down.
void prepare_crypto();

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
std::string random_bytes(std::size_t count);
std::string to_hex(std::string_view bytes);

// 128 random bits, in hex.
std::string unguessable_id();

bool equal_in_constant_time(std::string_view left, std::string_view right);

}  // namespace rpc
