add_library(manage STATIC difference.cpp terminal.cpp trial.cpp)
target_link_libraries(manage PUBLIC auth gateway)
