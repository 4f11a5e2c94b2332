add_library(q8c_compiler SHARED
  accuracy.cpp
  assessment.cpp
  assessment_text.cpp
  backends.cpp
  channel_fit.cpp
  counterparts.cpp
  cpu_evaluator.cpp
  formatting.cpp
  int8_ports.cpp
  latency.cpp
  layer_errors.cpp
  mixed_precision.cpp
  output_error.cpp
  pipeline.cpp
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
  PUBLIC q8c_runtime q8c_llvm
  PRIVATE q8c_data q8c_importers q8c_ir q8c_passes q8c_quantizer q8c_serializers
          nlohmann_json::nlohmann_json)

add_executable(q8c
  cli/accuracy_target.cpp
  cli/bench_command.cpp
  cli/calibration.cpp
  cli/compile_command.cpp
  cli/console.cpp
  cli/data_options.cpp
  cli/eval_command.cpp
  cli/explain_command.cpp
  cli/main.cpp
  cli/models.cpp
  cli/opt_command.cpp
  cli/paths.cpp
  cli/quantization_options.cpp
  cli/run_command.cpp
  cli/tune_command.cpp)
target_link_libraries(q8c PRIVATE q8c_compiler CLI11::CLI11)
set_source_files_properties(cli/main.cpp PROPERTIES
  COMPILE_DEFINITIONS Q8C_VERSION="${PROJECT_VERSION}")
# Parsing flags takes no time, but optimizing CLI11 takes half a minute.
set_source_files_properties(cli/data_options.cpp cli/main.cpp cli/quantization_options.cpp
  PROPERTIES COMPILE_OPTIONS -O0)
