# They are part of the compiler's library, which then need export none of what they call.
add_library(q8c_commands OBJECT
  bench_command.cpp
  command_line.cpp
  comparison_text.cpp
  compile_command.cpp
  console.cpp
  data_options.cpp
  eval_command.cpp
  explain_command.cpp
  flag_spelling.cpp
  inputs.cpp
  opt_command.cpp
  programs.cpp
  quantization_options.cpp
  result_files.cpp
  run_command.cpp
  tune_command.cpp)
target_link_libraries(q8c_commands PUBLIC q8c_ir PRIVATE CLI11::CLI11)
# Parsing flags takes no time, but optimizing CLI11 takes half a minute.
target_compile_options(q8c_commands PRIVATE -O0)

add_executable(q8c main.cpp)
add_executable(q8c::q8c ALIAS q8c)
target_link_libraries(q8c PRIVATE q8c_compiler)
