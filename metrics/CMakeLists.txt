add_library(metrics STATIC audit.cpp log.cpp metrics.cpp report.cpp tracer.cpp)
target_link_libraries(metrics PUBLIC rpc PRIVATE prometheus-cpp::core spdlog::spdlog)
