add_executable(application_v1 v1/application.cpp)
target_link_libraries(application_v1 PRIVATE q8c::compiler)
target_compile_options(application_v1 PRIVATE -O0)
add_test(NAME application_v1 COMMAND application_v1
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/v1)

q8c_add_test(compatibility SOURCES coverage_test.cpp stored_files_test.cpp
  LIBRARIES q8c_command_folder q8c_compiler_internals)
