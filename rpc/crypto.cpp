#include "rpc/crypto.hpp"

#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <boost/algorithm/hex.hpp>
#include <stdexcept>

namespace rpc {
namespace {

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require(bool done) {
  if (!done) throw std::runtime_error{"OpenSSL has failed"};
}

}  // namespace

void prepare_crypto() { require(OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr) == 1); }

std::string sha256(std::string_view bytes) {
  // The newer interface starts OpenSSL's providers, which a gateway without TLS has no other use for:
  // that costs milliseconds and megabytes.
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256_CTX context;
  require(SHA256_Init(&context) == 1 && SHA256_Update(&context, bytes.data(), bytes.size()) == 1 &&
          SHA256_Final(bytes_of(digest), &context) == 1);
  return digest;
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
               reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), bytes_of(digest),
               nullptr) != nullptr);
  return digest;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  require(RAND_bytes(bytes_of(bytes), static_cast<int>(count)) == 1);
  return bytes;
}

std::string to_hex(std::string_view bytes) { return boost::algorithm::hex_lower(std::string{bytes}); }

std::string unguessable_id() { return to_hex(random_bytes(16)); }

bool equal_in_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace rpc
