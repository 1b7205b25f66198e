add_executable(mcp-gateway
  call.cpp check.cpp doctor.cpp lock.cpp login.cpp main.cpp moving.cpp serve.cpp status.cpp token.cpp tools.cpp)
target_link_libraries(mcp-gateway PRIVATE front manage CLI11::CLI11)
