add_library(auth STATIC
  browser_login.cpp discovery.cpp issuer.cpp jwt.cpp login.cpp oauth.cpp sealer.cpp tokens.cpp)
target_link_libraries(auth PUBLIC rpc PRIVATE OpenSSL::Crypto PkgConfig::RE2)
