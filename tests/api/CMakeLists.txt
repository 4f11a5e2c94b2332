# These use the installed headers alone.
add_library(faulty_plugin MODULE faulty_plugin.cpp)
target_link_libraries(faulty_plugin PRIVATE q8c::compiler)
add_library(stale_plugin MODULE stale_plugin.cpp)

q8c_add_test(api
  SOURCES c_api_test.cpp models.cpp passes_test.cpp plugins_test.cpp quantizers_test.cpp
          sessions_test.cpp surroundings_test.cpp
  LIBRARIES q8c::compiler q8c_command_folder)
add_dependencies(api_test faulty_plugin fuse_silu npu_quantizer stale_plugin)
set_source_files_properties(plugins_test.cpp PROPERTIES
  COMPILE_DEFINITIONS Q8C_LIBRARIES="$<TARGET_FILE_DIR:faulty_plugin>")
