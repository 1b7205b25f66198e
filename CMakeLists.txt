cmake_minimum_required(VERSION 3.22)
project(mcp-gateway VERSION 0.2.0 LANGUAGES CXX
  DESCRIPTION "Many MCP servers behind one stdio or HTTP entry")

option(MCP_GATEWAY_TESTS "Build the unit tests" OFF)
option(MCP_GATEWAY_BENCH "Build the benchmark's server and load generator" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url OPTIONAL_COMPONENTS filesystem process)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(HIREDIS REQUIRED IMPORTED_TARGET hiredis)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)

add_library(common INTERFACE)
target_include_directories(common INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(common INTERFACE -Wall -Wextra -Wpedantic -fstack-protector-strong
  -ffunction-sections -fdata-sections -fno-plt)
target_link_options(common INTERFACE LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
target_compile_definitions(common INTERFACE MCP_GATEWAY_VERSION="${PROJECT_VERSION}")

# One target for each folder, lowest first. Each links only to those before it.
foreach(folder protocol os rpc metrics store auth config upstream gateway front manage app examples)
  add_subdirectory(${folder})
endforeach()

add_subdirectory(packaging)

if(MCP_GATEWAY_TESTS)
  add_subdirectory(tests)
endif()
if(MCP_GATEWAY_BENCH)
  add_subdirectory(bench)
endif()
