add_library(store STATIC cache.cpp)
target_link_libraries(store PUBLIC rpc)
