#include "rpc/url.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/url/decode_view.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/grammar/ci_string.hpp>
#include <boost/url/ipv4_address.hpp>
#include <boost/url/ipv6_address.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <boost/url/url.hpp>
#include <sstream>

namespace rpc {
namespace {

namespace urls = boost::urls;

template <class Parts>
std::string lower_host(const Parts& parts) {
  std::string host = parts.host_address();
  for (char& letter : host) letter = urls::grammar::to_lower(letter);
  return host;
}

// Boost would wrap a number that is too large.
bool has_true_port(const auto& parts) {
  return std::string_view{parts.port()} == std::to_string(parts.port_number());
}

std::optional<Url> from_parts(const urls::url_view_base& parts, const Schemes& schemes) {
  const bool tls = urls::grammar::ci_is_equal(parts.scheme(), schemes.with_tls);
  if (!tls && !urls::grammar::ci_is_equal(parts.scheme(), schemes.plain)) return std::nullopt;
  if (parts.encoded_host().empty() || (!parts.port().empty() && !has_true_port(parts))) return std::nullopt;
  const auto usual_port = tls ? schemes.tls_port : schemes.plain_port;
  std::string target{parts.encoded_target()};
  if (!target.starts_with('/')) target.insert(0, "/");
  return Url{tls,
             {lower_host(parts), parts.port().empty() ? usual_port : parts.port_number()},
             std::string{parts.encoded_host_and_port()},
             target,
             parts.has_userinfo() ? parts.user() + ':' + parts.password() : ""};
}

}  // namespace

std::string percent_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const auto escape = urls::make_pct_string_view(text.substr(0, text[0] == '%' ? 3 : 1));
    const bool is_escape = escape && escape->size() == 3;
    decoded += is_escape ? *(**escape).begin() : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return decoded;
}

std::string percent_encoded(std::string_view text) { return urls::encode(text, urls::unreserved_chars); }

std::string to_query(const std::map<std::string, std::string>& parameters) {
  std::string query;
  for (const auto& [name, value] : parameters)
    query += fmt::format("{}{}={}", query.empty() ? "" : "&", name, percent_encoded(value));
  return query;
}

std::map<std::string, std::string> query_of(std::string_view url) {
  std::map<std::string, std::string> parameters;
  const auto parts = urls::parse_uri_reference(url);
  if (!parts) return parameters;
  // Boost 1.81's own iterator over the parameters reads past the end of some, such as "?#".
  std::istringstream query{std::string{parts->encoded_query()}};
  for (std::string parameter; std::getline(query, parameter, '&');) {
    std::ranges::replace(parameter, '+', ' ');
    const auto name = parameter.substr(0, parameter.find('='));
    parameters.emplace(percent_decoded(name), percent_decoded(parameter.erase(0, name.size() + 1)));
  }
  return parameters;
}

std::optional<Address> Address::parse(std::string_view text) {
  const auto full = (text.find(':') == std::string_view::npos ? "127.0.0.1:" : "") + std::string{text};
  const auto parts = urls::parse_authority(full);
  if (!parts || parts->has_userinfo() || parts->encoded_host().empty()) return std::nullopt;
  if (!has_true_port(*parts)) return std::nullopt;
  return Address{lower_host(*parts), parts->port_number()};
}

std::optional<std::string> Address::host_of(std::string_view authority) {
  const auto parts = urls::parse_authority(authority);
  return parts && !parts->has_userinfo() ? std::optional{lower_host(*parts)} : std::nullopt;
}

std::string Address::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool Address::is_loopback() const {
  if (const auto v4 = urls::parse_ipv4_address(host)) return v4->is_loopback();
  if (const auto v6 = urls::parse_ipv6_address(host)) return v6->is_loopback();
  return host == "localhost";
}

bool Address::is_numeric() const { return urls::parse_ipv4_address(host) || urls::parse_ipv6_address(host); }

std::optional<Url> Url::parse(std::string_view text, const Schemes& schemes) {
  const auto parts = urls::parse_uri(text);
  return parts ? from_parts(*parts, schemes) : std::nullopt;
}

std::optional<Url> Url::resolve(std::string_view reference) const {
  const auto own_text = origin() + target;
  const auto base = urls::parse_uri(own_text);
  const auto relative = urls::parse_uri_reference(reference);
  urls::url resolved;
  if (!base || !relative || !urls::resolve(*base, *relative, resolved)) return std::nullopt;
  return from_parts(resolved, {});
}

}  // namespace rpc
