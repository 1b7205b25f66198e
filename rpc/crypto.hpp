// Digests, encryption and random bytes, from OpenSSL.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rpc {

// To be called first. A thread may still be inside OpenSSL when the program exits, so it is never torn down.
void prepare_crypto();

std::string sha256(std::string_view bytes);
std::string hmac_sha256(std::string_view key, std::string_view bytes);
// AES-SIV with a key of 32 bytes. It needs no nonce, and so gives equal texts the same result. `purpose` is
// not in the result, but must be the same to decrypt it. Neither it nor the text may be empty.
std::string encrypt(std::string_view key, std::string_view text, std::string_view purpose);
std::optional<std::string> decrypt(std::string_view key, std::string_view bytes, std::string_view purpose);
std::string random_bytes(std::size_t count);
std::uint64_t random_between(std::uint64_t least, std::uint64_t most);
std::string to_hex(std::string_view bytes);

// 128 random bits, in hex.
std::string unguessable_id();

bool equal_in_constant_time(std::string_view left, std::string_view right);

}  // namespace rpc
