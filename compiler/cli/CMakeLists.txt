# The Python module has these too.
add_library(q8c_commands STATIC
  accuracy_target.cpp
  bench_command.cpp
  calibration.cpp
  command_line.cpp
  compile_command.cpp
  compile_model.cpp
  console.cpp
  data_options.cpp
  eval_command.cpp
  explain_command.cpp
  inputs.cpp
  models.cpp
  numerics_check.cpp
  opt_command.cpp
  paths.cpp
  programs.cpp
  quantization_options.cpp
  result_files.cpp
  run_command.cpp
  summary.cpp
  tune_command.cpp)
target_link_libraries(q8c_commands PUBLIC q8c_compiler PRIVATE CLI11::CLI11)
# Parsing flags takes no time, but optimizing CLI11 takes half a minute.
set_source_files_properties(command_line.cpp data_options.cpp quantization_options.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

add_executable(q8c main.cpp)
add_executable(q8c::q8c ALIAS q8c)
target_link_libraries(q8c PRIVATE q8c_commands)
