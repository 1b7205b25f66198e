#include "auth/discovery.hpp"

#include "tests/unit/catch.hpp"

// Numeric addresses are judged without a look-up, and nothing here is contacted.
TEST_CASE("a server may point only to HTTPS addresses that are no more private than its own") {
  const auto [home, target, is_allowed] = GENERATE(table<std::string, std::string, bool>({
      {"https://203.0.113.1/mcp", "https://203.0.113.2/token", true},
      {"https://203.0.113.1/mcp", "http://203.0.113.2/token", false},
      {"https://203.0.113.1/mcp", "https://10.1.2.3/token", false},
      {"https://203.0.113.1/mcp", "https://[fd00::1]/token", false},
      {"https://203.0.113.1/mcp", "https://[::ffff:127.0.0.1]/token", false},
      {"https://203.0.113.1/mcp", "https://2130706433/token", false},
      {"https://10.1.2.3/mcp", "https://192.168.0.9/token", true},
      {"https://10.1.2.3/mcp", "https://169.254.1.1/token", false},
      {"http://127.0.0.1/mcp", "http://127.0.0.1:9/token", true},
      {"http://127.0.0.1/mcp", "http://203.0.113.2/token", false},
      {"http://127.0.0.1/mcp", "file:///etc/passwd", false},
  }));
  CAPTURE(home, target);
  const auth::Courier courier{rpc::Url::parse(home).value(), {}};
  if (is_allowed) {
    CHECK(courier.vet(target) == rpc::Url::parse(target));
  } else {
    CHECK_THROWS_AS(courier.vet(target), std::runtime_error);
  }
}
