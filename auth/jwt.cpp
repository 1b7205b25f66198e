#include "auth/jwt.hpp"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>
#include <openssl/rsa.h>

#include <boost/algorithm/string/split.hpp>

#include "rpc/base64.hpp"

namespace auth {
namespace {

using protocol::Json;

constexpr int least_rsa_bits = 2048;
constexpr std::size_t p256_size = 32;
constexpr double clock_skew = 60;  // seconds by which the issuer may be ahead

template <auto Free, class Type>
auto owned(Type* pointer) {
  return std::unique_ptr<Type, decltype(Free)>{pointer, Free};
}

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

BIGNUM* number_from(std::string_view bytes) {
  return BN_bin2bn(bytes_of(bytes), static_cast<int>(bytes.size()), nullptr);
}

std::shared_ptr<EVP_PKEY> public_key(Json jwk) {
  const auto part = [&](std::string_view name) {
    return rpc::from_base64url(jwk[name].string()).value_or("");
  };
  const auto builder = owned<OSSL_PARAM_BLD_free>(OSSL_PARAM_BLD_new());
  const auto modulus = owned<BN_free>(number_from(part("n")));
  const auto exponent = owned<BN_free>(number_from(part("e")));
  const auto point = jwk["kty"].is("EC") ? '\x04' + part("x") + part("y") : part("x");
  const char* type = nullptr;
  if (jwk["kty"].is("RSA") && BN_num_bits(modulus.get()) >= least_rsa_bits) {
    type = "RSA";
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get());
    OSSL_PARAM_BLD_push_BN(builder.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get());
  } else if (jwk["kty"].is("EC") && jwk["crv"].is("P-256")) {
    type = "EC";
    OSSL_PARAM_BLD_push_utf8_string(builder.get(), OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0);
  } else if (jwk["kty"].is("OKP") && jwk["crv"].is("Ed25519")) {
    type = "ED25519";
  } else {
    return nullptr;
  }
  if (!jwk["kty"].is("RSA"))
    OSSL_PARAM_BLD_push_octet_string(builder.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size());

  const auto parameters = owned<OSSL_PARAM_free>(OSSL_PARAM_BLD_to_param(builder.get()));
  const auto context = owned<EVP_PKEY_CTX_free>(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr));
  EVP_PKEY* key = nullptr;
  if (EVP_PKEY_fromdata_init(context.get()) == 1)
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, parameters.get());
  ERR_clear_error();
  return {key, EVP_PKEY_free};
}

// A token has the two numbers side by side, and OpenSSL wants them in DER.
std::string ecdsa_in_der(std::string_view signature) {
  if (signature.size() != 2 * p256_size) return {};
  const auto pair = owned<ECDSA_SIG_free>(ECDSA_SIG_new());
  ECDSA_SIG_set0(pair.get(), number_from(signature.substr(0, p256_size)),
                 number_from(signature.substr(p256_size)));
  std::string der(static_cast<std::size_t>(i2d_ECDSA_SIG(pair.get(), nullptr)), '\0');
  auto* next = reinterpret_cast<unsigned char*>(der.data());
  i2d_ECDSA_SIG(pair.get(), &next);
  return der;
}

bool is_signed_by(EVP_PKEY* key, const std::string& algorithm, std::string_view content,
                  std::string signature) {
  if (algorithm == "ES256") signature = ecdsa_in_der(signature);
  const auto context = owned<EVP_MD_CTX_free>(EVP_MD_CTX_new());
  EVP_PKEY_CTX* settings = nullptr;
  bool valid = EVP_DigestVerifyInit(context.get(), &settings,
                                    algorithm.starts_with("Ed") ? nullptr : EVP_sha256(), nullptr, key) == 1;
  if (algorithm == "PS256") {
    valid = valid && EVP_PKEY_CTX_set_rsa_padding(settings, RSA_PKCS1_PSS_PADDING) == 1 &&
            EVP_PKEY_CTX_set_rsa_pss_saltlen(settings, RSA_PSS_SALTLEN_DIGEST) == 1;
  }
  valid = valid && EVP_DigestVerify(context.get(), bytes_of(signature), signature.size(), bytes_of(content),
                                    content.size()) == 1;
  ERR_clear_error();  // or the next TLS call on this thread would take it for its own
  return valid;
}

std::string_view fault_in(Json claims, const Expectations& expected) {
  const auto audience = claims["aud"];
  const auto now = static_cast<double>(expected.now);
  if (!claims["iss"].is(expected.issuer)) return "it is from another issuer";
  if (!audience.is(expected.audience) &&
      std::ranges::none_of(audience.elements(), [&](Json each) { return each.is(expected.audience); })) {
    return "it is for another audience";
  }
  if (claims["exp"].number().value_or(0) <= now) return "it has expired";
  if (claims["nbf"] && claims["nbf"].number().value_or(2 * now) > now + clock_skew)
    return "it is not valid yet";
  if (claims["cnf"]) return "it is bound to a key, and is no bearer token";
  return {};
}

}  // namespace

KeySet::KeySet(Json jwks) {
  for (const auto jwk : jwks["keys"].elements()) {
    Key key{jwk["kid"].string(), {"EdDSA", "Ed25519"}, public_key(jwk)};
    if (jwk["kty"].is("RSA")) key.algorithms = {"RS256", "PS256"};
    if (jwk["kty"].is("EC")) key.algorithms = {"ES256"};
    const bool is_tied = jwk["alg"] && !jwk["kty"].is("OKP");
    std::erase_if(key.algorithms,
                  [&](const std::string& algorithm) { return is_tied && !jwk["alg"].is(algorithm); });
    if (key.key && (!jwk["use"] || jwk["use"].is("sig"))) keys_.push_back(std::move(key));
  }
}

Checked KeySet::check(std::string_view token, const Expectations& expected) const {
  std::vector<std::string> parts;
  boost::split(parts, token, [](char letter) { return letter == '.'; });
  for (auto& part : parts) part = rpc::from_base64url(part).value_or("");
  const auto header = parts.size() == 3 ? Json::parse(parts[0]) : Json{};
  const auto claims = header ? Json::parse(parts[1]) : Json{};
  if (!header.is_object() || !claims.is_object() || header["crit"]) return {{}, "it is not a signed JWT"};
  // First, since it is cheap, and keeps a stranger's tokens from having keys fetched.
  if (const auto fault = fault_in(claims, expected); !fault.empty()) return {{}, fault};

  const auto algorithm = header["alg"].string();
  const auto id = header["kid"];
  bool knows_id = false;
  for (const auto& key : keys_) {
    if (id && !id.is(key.id)) continue;
    knows_id = static_cast<bool>(id);
    if (std::ranges::count(key.algorithms, algorithm) > 0 &&
        is_signed_by(key.key.get(), algorithm, token.substr(0, token.rfind('.')), parts[2])) {
      return {std::string{claims.text()}};
    }
  }
  return {{}, "no key of the issuer has signed it with RS256, PS256, ES256 or EdDSA", !knows_id};
}

}  // namespace auth
