add_library(config STATIC
  cluster.cpp config.cpp env_file.cpp filter.cpp load.cpp oauth.cpp pins.cpp tracing.cpp rules.cpp server.cpp table.cpp variables.cpp)
target_link_libraries(config PUBLIC auth metrics PkgConfig::RE2 PRIVATE tomlplusplus::tomlplusplus)
