add_library(config STATIC config.cpp env_file.cpp filter.cpp load.cpp pins.cpp rules.cpp server.cpp table.cpp variables.cpp)
target_link_libraries(config PUBLIC rpc PkgConfig::RE2 PRIVATE tomlplusplus::tomlplusplus)
