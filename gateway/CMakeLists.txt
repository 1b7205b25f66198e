add_library(gateway STATIC
  call.cpp catalogue.cpp gateway.cpp names.cpp resources.cpp router.cpp session.cpp tasks.cpp uris.cpp watch.cpp)
target_link_libraries(gateway PUBLIC upstream PRIVATE PkgConfig::RE2 ZLIB::ZLIB)
