add_library(q8c_fuzz_targets STATIC aten_calls.cpp targets.cpp)
target_link_libraries(q8c_fuzz_targets PUBLIC q8c_compiler_internals PRIVATE nlohmann_json::nlohmann_json)
target_compile_options(q8c_fuzz_targets PRIVATE -O0)
q8c_add_test(fuzz SOURCES found_test.cpp LIBRARIES q8c_fuzz_targets)

if(Q8C_FUZZER)
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE q8c_fuzz_targets)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  # So that it is compiled and linted in every build.
  add_library(fuzzer OBJECT fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE q8c_headers)
endif()
