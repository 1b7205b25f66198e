# Only the files under test are built, which takes a fifth of the time of their whole folders.
set(parsers
  config/config.cpp config/env_file.cpp config/filter.cpp config/table.cpp gateway/search.cpp gateway/uris.cpp
  manage/document.cpp manage/toml_edit.cpp manage/values.cpp
  rpc/assembler.cpp rpc/base64.cpp rpc/events.cpp rpc/http_reader.cpp rpc/mirror.cpp rpc/url.cpp)
list(TRANSFORM parsers PREPEND ${PROJECT_SOURCE_DIR}/)
add_library(parsers STATIC ${parsers})
target_link_libraries(parsers
  PUBLIC os protocol Boost::url nlohmann_json::nlohmann_json PkgConfig::RE2 tomlplusplus::tomlplusplus)

add_custom_target(fuzzers)
foreach(name documents events globs lines message uris values)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(fuzz-${name} PRIVATE parsers -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${name})
endforeach()
set_target_properties(parsers PROPERTIES EXCLUDE_FROM_ALL ON)
