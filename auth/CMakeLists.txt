add_library(auth STATIC
  browser_login.cpp discovery.cpp issuer.cpp jwt.cpp login.cpp oauth.cpp tokens.cpp)
target_link_libraries(auth PUBLIC store PRIVATE OpenSSL::Crypto PkgConfig::RE2)
