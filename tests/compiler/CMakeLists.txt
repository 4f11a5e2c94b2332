add_library(q8c_test_graphs STATIC graphs.cpp)
target_link_libraries(q8c_test_graphs PUBLIC q8c_test_support q8c_compiler_internals)

q8c_add_test(compiler
  SOURCES attention_test.cpp cli_test.cpp comparison_test.cpp data_test.cpp eval_command_test.cpp golden_test.cpp
          closeness_test.cpp gradients_test.cpp ladder_test.cpp
          graph_test.cpp hazards_test.cpp images_test.cpp int8_ports_test.cpp labels_test.cpp
          methods_test.cpp networks.cpp observer_test.cpp onnx_test.cpp ops_page_test.cpp
          partition_test.cpp pipeline_test.cpp programs_test.cpp recipe_test.cpp
          remedies_test.cpp safe_defaults_test.cpp state_writes_test.cpp statistics_test.cpp xnnpack_test.cpp
  LIBRARIES q8c_test_graphs q8c_command_folder q8c_pte_schema nlohmann_json::nlohmann_json)
