q8c_add_test(compiler
  SOURCES cli_test.cpp data_test.cpp golden_test.cpp graph_test.cpp graphs.cpp observer_test.cpp
          hazards_test.cpp ops_page_test.cpp pipeline_test.cpp programs_test.cpp
          assessment_test.cpp eval_command_test.cpp images_test.cpp labels_test.cpp
          int8_ports_test.cpp
  LIBRARIES q8c_compiler nlohmann_json::nlohmann_json)
add_dependencies(compiler_test q8c)
set_source_files_properties(cli_test.cpp eval_command_test.cpp PROPERTIES
  COMPILE_DEFINITIONS Q8C_COMMAND="$<TARGET_FILE:q8c>")
