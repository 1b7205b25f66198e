add_library(config STATIC config.cpp env_file.cpp filter.cpp load.cpp server.cpp table.cpp variables.cpp)
target_link_libraries(config PUBLIC rpc PRIVATE tomlplusplus::tomlplusplus)
