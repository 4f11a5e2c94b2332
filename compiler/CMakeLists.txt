add_library(q8c_driver OBJECT
  backends.cpp
  cpu_evaluator.cpp
  extension_checks.cpp
  pipeline.cpp
  plugins.cpp
  size_bounds.cpp
  driver/accuracy_target.cpp
  driver/calibration.cpp
  driver/compilation.cpp
  driver/compile.cpp
  driver/feeds.cpp
  driver/graph_tools.cpp
  driver/job.cpp
  driver/measurement.cpp
  driver/models.cpp
  driver/named_passes.cpp
  driver/numerics_check.cpp
  driver/precision.cpp
  evaluation/channel_fit.cpp
  evaluation/comparison.cpp
  evaluation/counterparts.cpp
  evaluation/float_ports.cpp
  evaluation/gradients.cpp
  evaluation/latency.cpp
  evaluation/layer_errors.cpp
  evaluation/model_digest.cpp
  evaluation/output_error.cpp
  evaluation/profile.cpp
  evaluation/sensitivity.cpp
  evaluation/step_runner.cpp
  evaluation/top1_accuracy.cpp
  evaluation/varying_outputs.cpp
  files/graph_file.cpp
  files/output_names.cpp
  files/paths.cpp
  files/program_files.cpp
  files/statistics_file.cpp
  report/activations.cpp
  report/graphviz.cpp
  report/report.cpp
  report/report_json.cpp
  report/report_text.cpp
  search/blame.cpp
  search/closeness.cpp
  search/judge.cpp
  search/ladder.cpp
  search/rungs.cpp
  search/target_judge.cpp
  search/trials.cpp)
target_link_libraries(q8c_driver PUBLIC q8c_ir)
q8c_optimize_lightly(q8c_driver)
add_subdirectory(report/html)
add_subdirectory(cli)

set(parts q8c_data q8c_driver q8c_hot_quantizer q8c_images q8c_importers q8c_ir q8c_passes
  q8c_quantizer q8c_serializers q8c_text_support)

# The commands come last, so that the linker keeps the optimized copy of each inline function.
add_library(q8c_compiler SHARED)
add_library(q8c::compiler ALIAS q8c_compiler)
target_link_libraries(q8c_compiler
  PUBLIC q8c_runtime $<BUILD_INTERFACE:q8c_llvm>
  PRIVATE ${parts} q8c_commands q8c_support ${CMAKE_DL_LIBS})
q8c_export_api(q8c_compiler)
if(NOT APPLE)
  # The runtime exports what support/ adds to the API.
  target_link_options(q8c_compiler PRIVATE LINKER:--exclude-libs,ALL)
endif()

# The same objects with nothing hidden, for tests.
add_library(q8c_compiler_internals STATIC EXCLUDE_FROM_ALL)
target_link_libraries(q8c_compiler_internals
  PUBLIC q8c_runtime_internals q8c_llvm PRIVATE ${parts})
