add_library(metrics STATIC log.cpp metrics.cpp)
target_link_libraries(metrics PUBLIC rpc PRIVATE prometheus-cpp::core spdlog::spdlog)
