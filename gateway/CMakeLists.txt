add_library(gateway STATIC
  admission.cpp allowance.cpp arguments.cpp call.cpp call_end.cpp catalogue.cpp discovery.cpp gateway.cpp leases.cpp
  names.cpp policy.cpp resources.cpp router.cpp search.cpp session.cpp session_messages.cpp tasks.cpp trace.cpp
  uris.cpp watch.cpp)
target_link_libraries(gateway PUBLIC upstream PRIVATE ZLIB::ZLIB)
