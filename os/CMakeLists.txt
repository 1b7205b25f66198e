add_library(os STATIC
  browser.cpp container.cpp files.cpp keeper.cpp keepers.cpp orders.cpp ports.cpp processes.cpp self.cpp spawn.cpp
  local_socket.cpp readiness.cpp watcher.cpp)
# Boost.Process is headers only in 1.81, and a library of its own from 1.86.
target_link_libraries(os
  PUBLIC common
  PRIVATE Boost::filesystem $<TARGET_NAME_IF_EXISTS:Boost::process> fmt::fmt Threads::Threads)
