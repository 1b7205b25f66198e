add_library(store STATIC cache.cpp slots.cpp)
target_link_libraries(store PUBLIC rpc)
