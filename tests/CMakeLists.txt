find_package(Catch2 CONFIG REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_tests})
target_link_libraries(unit-tests PRIVATE front nlohmann_json::nlohmann_json Catch2::Catch2WithMain)

add_subdirectory(fuzz)
