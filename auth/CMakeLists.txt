add_library(auth STATIC sealer.cpp tokens.cpp)
target_link_libraries(auth PUBLIC rpc)
