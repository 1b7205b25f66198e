add_executable(mcp-gateway call.cpp check.cpp local_client.cpp main.cpp serve.cpp terminal.cpp token.cpp tools.cpp)
target_link_libraries(mcp-gateway PRIVATE front CLI11::CLI11)
