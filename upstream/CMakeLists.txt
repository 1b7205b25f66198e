add_library(upstream STATIC
  calls.cpp context.cpp credentials.cpp diagnosis.cpp handshake_dialect.cpp hosted.cpp http_link.cpp instance.cpp
  instance_messages.cpp instance_requests.cpp link.cpp lister.cpp listing.cpp opening.cpp pages.cpp process.cpp
  question.cpp residence.cpp server.cpp shared_session.cpp sse_link.cpp stateless_dialect.cpp stdio_link.cpp
  supervisor.cpp trip.cpp)
target_link_libraries(upstream PUBLIC config metrics store)
