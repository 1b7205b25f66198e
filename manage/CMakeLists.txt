add_library(manage STATIC
  apps.cpp clients.cpp difference.cpp document.cpp draft.cpp entries.cpp guards.cpp import.cpp install.cpp
  record.cpp renaming.cpp rulebook.cpp secrets.cpp servers.cpp service.cpp terminal.cpp toml_edit.cpp
  translate.cpp trial.cpp values.cpp)
target_link_libraries(manage PUBLIC auth gateway)
