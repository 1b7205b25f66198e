add_library(front STATIC
  access.cpp batch.cpp downgrade.cpp handshake_era.cpp http_front.cpp http_outlet.cpp http_request.cpp
  http_session.cpp listen.cpp monitor.cpp stateless_era.cpp stateless_reply.cpp stdio_front.cpp)
target_link_libraries(front PUBLIC auth gateway)
