# Each library has a copy of its own, so none exports these.
add_library(q8c_support STATIC
  arena_planner.cpp
  checksum.cpp
  default_arithmetic.cpp
  files.cpp
  memory.cpp
  method_names.cpp
  text.cpp
  type_checks.cpp)
target_link_libraries(q8c_support PUBLIC q8c_headers PRIVATE q8c_xxhash ${CMAKE_DL_LIBS})

# What system.h and forks.h declare.
if(WIN32)
  set(platform windows.cpp)
elseif(APPLE)
  set(platform apple.cpp posix.cpp)
else()
  set(platform linux.cpp posix.cpp)
endif()
list(APPEND platform cgroups.cpp forks.cpp)
list(TRANSFORM platform PREPEND ${PROJECT_SOURCE_DIR}/runtime/platform/)
target_sources(q8c_support PRIVATE ${platform})
# windows.h defines many common words as macros.
set_source_files_properties(${PROJECT_SOURCE_DIR}/runtime/platform/windows.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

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
