add_library(front STATIC
  access.cpp batch.cpp connect.cpp downgrade.cpp handshake_era.cpp http_door.cpp http_front.cpp http_outlet.cpp
  http_request.cpp http_session.cpp http_sessions.cpp listen.cpp monitor.cpp presence.cpp session_record.cpp
  stateless_era.cpp stateless_reply.cpp status_page.cpp stdio_front.cpp)
target_link_libraries(front PUBLIC auth gateway)

# The status page's files become string literals.
foreach(name index.html page.css page.js)
  file(READ page/${name} content)
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "R\"page(@content@)page\"" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
endforeach()
target_include_directories(front PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
