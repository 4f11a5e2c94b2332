# Each library has a copy of its own, so none exports these.
add_library(q8c_support STATIC
  arena_planner.cpp
  cgroups.cpp
  checksum.cpp
  default_arithmetic.cpp
  files.cpp
  forks.cpp
  memory.cpp
  method_names.cpp
  text.cpp
  type_checks.cpp)
target_link_libraries(q8c_support PUBLIC q8c_headers PRIVATE q8c_xxhash)

if(Q8C_BUILD_COMPILER)
  add_library(q8c_text_support OBJECT
  json/reader.cpp
  json/writer.cpp
  messages/formatting.cpp
  messages/option_names.cpp
  messages/suggestions.cpp)
  target_link_libraries(q8c_text_support PUBLIC q8c_headers q8c_llvm PRIVATE nlohmann_json::nlohmann_json)
  q8c_optimize_lightly(q8c_text_support)
endif()
