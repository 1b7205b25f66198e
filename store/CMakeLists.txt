add_library(store STATIC cache.cpp cluster.cpp file_records.cpp redis.cpp redis_records.cpp sealer.cpp slots.cpp)
target_link_libraries(store PUBLIC rpc PRIVATE PkgConfig::HIREDIS)
