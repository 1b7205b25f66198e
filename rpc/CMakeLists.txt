add_library(rpc STATIC
  assembler.cpp base64.cpp crypto.cpp events.cpp fetch.cpp file_watch.cpp gzip.cpp http_client.cpp http_pool.cpp http_reader.cpp http_server.cpp
  lines.cpp local_server.cpp loop.cpp mirror.cpp poller.cpp proxy.cpp stream.cpp tcp.cpp tls.cpp url.cpp)
target_link_libraries(rpc
  PUBLIC os protocol
  PRIVATE Boost::url OpenSSL::SSL Threads::Threads ZLIB::ZLIB)
