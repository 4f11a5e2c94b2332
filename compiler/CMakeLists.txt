add_library(q8c_compiler SHARED
  accuracy.cpp
  activations.cpp
  assessment.cpp
  assessment_text.cpp
  backends.cpp
  channel_fit.cpp
  compile.cpp
  counterparts.cpp
  cpu_evaluator.cpp
  extension_checks.cpp
  formatting.cpp
  graph_file.cpp
  graphviz.cpp
  int8_ports.cpp
  latency.cpp
  layer_errors.cpp
  mixed_precision.cpp
  model_digest.cpp
  output_error.cpp
  output_names.cpp
  pipeline.cpp
  plugins.cpp
  recipe_json.cpp
  report.cpp
  report_json.cpp
  report_text.cpp
  similarity.cpp
  statistics_file.cpp
  step_runner.cpp
  target_judge.cpp)
add_library(q8c::compiler ALIAS q8c_compiler)
target_link_libraries(q8c_compiler
  PUBLIC q8c_runtime $<BUILD_INTERFACE:q8c_llvm>
  PRIVATE q8c_data q8c_importers q8c_ir q8c_passes q8c_quantizer q8c_serializers
          nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

if(NOT APPLE)
  # Another LLVM in the process, such as that of a Vulkan driver, would bind to this one's symbols.
  target_link_options(q8c_compiler PRIVATE LINKER:--exclude-libs,ALL)
endif()

add_subdirectory(cli)
add_subdirectory(html)
