add_library(protocol STATIC
  buffer.cpp compose.cpp json.cpp message.cpp peer.cpp splice.cpp walk.cpp)
target_link_libraries(protocol
  PUBLIC common Boost::headers fmt::fmt
  PRIVATE simdjson::simdjson nlohmann_json::nlohmann_json)
