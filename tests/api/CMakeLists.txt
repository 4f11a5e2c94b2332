# These use the installed headers alone.
add_library(faulty_plugin MODULE faulty_plugin.cpp)
target_link_libraries(faulty_plugin PRIVATE q8c::compiler)
add_library(stale_plugin MODULE stale_plugin.cpp)
set_target_properties(stale_plugin PROPERTIES CXX_VISIBILITY_PRESET default)
add_executable(compile_with compile_with.cpp)
target_link_libraries(compile_with PRIVATE q8c::compiler)
target_compile_options(compile_with PRIVATE -O0)

q8c_add_test(api
  SOURCES c_api_test.cpp methods_test.cpp models.cpp passes_test.cpp plugins_test.cpp quantizers_test.cpp
          sessions_test.cpp surroundings_test.cpp
  LIBRARIES q8c::compiler q8c_command_folder)
add_dependencies(api_test faulty_plugin fuse_silu npu_quantizer stale_plugin)
target_compile_definitions(api_test PRIVATE Q8C_LIBRARIES="$<TARGET_FILE_DIR:faulty_plugin>")
