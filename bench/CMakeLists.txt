# The echo server and the load generator share no code with the gateway, so that a fault in it cannot cancel out.

add_library(bench-common STATIC common/stream.cpp)
target_compile_features(bench-common PUBLIC cxx_std_20)
target_include_directories(bench-common PUBLIC .)
target_link_libraries(bench-common PUBLIC Boost::headers CLI11::CLI11 fmt::fmt OpenSSL::SSL simdjson::simdjson)

add_executable(bench-echo echo/main.cpp echo/server.cpp)
add_executable(bench-load load/main.cpp load/client.cpp load/transport.cpp load/usage.cpp load/workload.cpp)
target_link_libraries(bench-echo PRIVATE bench-common)
target_link_libraries(bench-load PRIVATE bench-common)

add_executable(bench-micro micro.cpp)
target_link_libraries(bench-micro PRIVATE gateway)
