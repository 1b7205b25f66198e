add_executable(add-server add_server.cpp)
target_link_libraries(add-server PRIVATE rpc)
