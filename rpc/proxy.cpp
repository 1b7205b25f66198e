#include "rpc/proxy.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/asio/ip/network_v4.hpp>
#include <sstream>
#include <stdexcept>

namespace rpc {
namespace {

// As in curl, the name in lower case wins.
std::string setting(const os::Environment& environment, const std::string& name) {
  for (const auto& spelling : {boost::to_lower_copy(name), name}) {
    const auto found = environment.find(spelling);
    if (found != environment.end() && !found->second.empty()) return found->second;
  }
  return {};
}

bool in_network(const std::string& host, const std::string& network) {
  namespace ip = boost::asio::ip;
  boost::system::error_code bad_host;
  boost::system::error_code bad_network;
  const auto address = ip::make_address_v4(host, bad_host);
  const auto range = ip::make_network_v4(network, bad_network);
  return !bad_host && !bad_network &&
         ip::network_v4{address, range.prefix_length()}.network() == range.network();
}

bool is_exempt(const Address& address, std::string no_proxy) {
  std::ranges::replace(no_proxy, ',', ' ');
  std::istringstream entries{boost::to_lower_copy(no_proxy)};
  for (std::string entry; entries >> entry;) {
    if (entry == "*" || in_network(address.host, entry)) return true;
    entry.erase(0, entry.find_first_not_of("*."));
    for (const auto& name : {address.host, address.text()}) {
      if (name == entry || name.ends_with('.' + entry)) return true;
    }
  }
  return false;
}

}  // namespace

std::optional<Url> proxy_for(const Url& url, const os::Environment& environment) {
  const std::string name = url.tls ? "HTTPS_PROXY" : "HTTP_PROXY";
  const auto value = setting(environment, name);
  if (value.empty() || url.address.is_loopback() ||
      is_exempt(url.address, setting(environment, "NO_PROXY"))) {
    return std::nullopt;
  }
  auto proxy = Url::parse(value.find("://") == std::string::npos ? "http://" + value : value);
  if (!proxy || proxy->tls)
    throw std::runtime_error{name + " is not an http:// URL, the only kind of proxy supported"};
  return proxy;
}

}  // namespace rpc
