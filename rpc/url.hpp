// HTTP URLs and listening addresses.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace rpc {

// A percent sign that starts no escape stays as it is.
std::string percent_decoded(std::string_view text);

std::string percent_encoded(std::string_view text);

// As a form or a query has them. Of a name that stands twice, the first counts.
std::string to_query(const std::map<std::string, std::string>& parameters);
std::map<std::string, std::string> query_of(std::string_view url);

// How far away an address is. This machine includes its link, where cloud metadata lives.
enum class Reach : std::uint8_t { this_machine, private_network, internet };

struct Address {
  std::string host;  // in lower case; an IPv6 address has no brackets
  std::uint16_t port = 0;

  // "HOST:PORT", "[::1]:PORT", or a port alone, which is on 127.0.0.1.
  static std::optional<Address> parse(std::string_view text);
  // The host of a Host header, with or without a port.
  static std::optional<std::string> host_of(std::string_view authority);

  std::string text() const;
  bool is_loopback() const;
  bool is_numeric() const;
  bool operator==(const Address&) const = default;
};

// A scheme and its twin with TLS, with their usual ports.
struct Schemes {
  std::string_view plain = "http";
  std::string_view with_tls = "https";
  std::uint16_t plain_port = 80;
  std::uint16_t tls_port = 443;
};

struct Url {
  bool tls = false;
  Address address;
  std::string authority;    // as the Host header has it
  std::string target;       // the path and the query
  std::string credentials;  // "user:password", or empty

  static std::optional<Url> parse(std::string_view text, const Schemes& schemes = {});
  std::optional<Url> resolve(std::string_view reference) const;

  bool same_origin(const Url& other) const { return tls == other.tls && address == other.address; }
  // All that may be shown of a URL: its path or query may hold a secret.
  std::string origin() const { return (tls ? "https://" : "http://") + authority; }
  bool operator==(const Url&) const = default;
};

}  // namespace rpc
