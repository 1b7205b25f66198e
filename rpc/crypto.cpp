#include "rpc/crypto.hpp"

#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <boost/algorithm/hex.hpp>
#include <memory>
#include <random>
#include <stdexcept>

namespace rpc {
namespace {

unsigned char* bytes_of(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

void require(bool done) {
  if (!done) throw std::runtime_error{"OpenSSL has failed"};
}

constexpr std::size_t tag_size = 16;

// Encrypts and fills in the tag, or decrypts and checks it.
bool run_siv(bool encrypts, std::string_view key, std::string_view purpose, std::string& text,
             std::string& tag) {
  static const auto* const cipher = EVP_CIPHER_fetch(nullptr, "AES-128-SIV", nullptr);
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> owned{EVP_CIPHER_CTX_new(),
                                                                              EVP_CIPHER_CTX_free};
  auto* context = owned.get();
  int size = 0;
  require(context != nullptr &&
          EVP_CipherInit_ex2(context, cipher, bytes_of(key), nullptr, encrypts, nullptr) == 1);
  require(encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, tag_size, tag.data()) == 1);
  require(EVP_CipherUpdate(context, nullptr, &size, bytes_of(purpose), static_cast<int>(purpose.size())) ==
          1);
  const bool done =
      EVP_CipherUpdate(context, bytes_of(text), &size, bytes_of(text), static_cast<int>(text.size())) == 1 &&
      EVP_CipherFinal_ex(context, bytes_of(text), &size) == 1 &&
      (!encrypts || EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, tag_size, tag.data()) == 1);
  ERR_clear_error();  // TLS on this thread would take it for its own
  return done;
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
  require(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(bytes), bytes.size(),
               bytes_of(digest), nullptr) != nullptr);
  return digest;
}

std::string encrypt(std::string_view key, std::string_view text, std::string_view purpose) {
  std::string tag(tag_size, '\0');
  std::string bytes{text};
  require(run_siv(true, key, purpose, bytes, tag));
  return tag + bytes;
}

std::optional<std::string> decrypt(std::string_view key, std::string_view bytes, std::string_view purpose) {
  if (bytes.size() <= tag_size) return std::nullopt;
  std::string tag{bytes.substr(0, tag_size)};
  std::string text{bytes.substr(tag_size)};
  return run_siv(false, key, purpose, text, tag) ? std::optional{text} : std::nullopt;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  require(RAND_bytes(bytes_of(bytes), static_cast<int>(count)) == 1);
  return bytes;
}

std::uint64_t random_between(std::uint64_t least, std::uint64_t most) {
  std::random_device source;
  return std::uniform_int_distribution{least, most}(source);
}

std::string to_hex(std::string_view bytes) { return boost::algorithm::hex_lower(std::string{bytes}); }

std::string unguessable_id() { return to_hex(random_bytes(16)); }

bool equal_in_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

}  // namespace rpc
