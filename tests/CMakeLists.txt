find_package(Catch2 REQUIRED)

if(Catch2_VERSION VERSION_LESS 3)
  add_library(q8c_test_support STATIC support/main.cpp)
  target_link_libraries(q8c_test_support PUBLIC Catch2::Catch2)
else()
  add_library(q8c_test_support STATIC)
  target_link_libraries(q8c_test_support PUBLIC Catch2::Catch2WithMain)
endif()
target_sources(q8c_test_support PRIVATE support/testing.cpp)
target_link_libraries(q8c_test_support PUBLIC q8c_runtime)
target_compile_definitions(q8c_test_support PRIVATE Q8C_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Optimizing Catch2's macros takes longer than running them ever does.
target_compile_options(q8c_test_support PUBLIC -O0)

# q8c_add_test(NAME SOURCES ... LIBRARIES ...) builds and registers bin/NAME_test.
function(q8c_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name}_test ${arg_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${arg_LIBRARIES} q8c_test_support)
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

add_subdirectory(runtime)
add_subdirectory(kernels)
add_subdirectory(cuda)
add_subdirectory(importers)
add_subdirectory(compiler)
