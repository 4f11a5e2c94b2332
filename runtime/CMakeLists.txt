set(schema_folder ${CMAKE_CURRENT_BINARY_DIR}/schema)
add_custom_command(
  OUTPUT ${schema_folder}/q8p_generated.h
  COMMAND ${Q8C_FLATC} --cpp --scoped-enums -o ${schema_folder} ${CMAKE_CURRENT_SOURCE_DIR}/q8p.fbs
  DEPENDS q8p.fbs)
add_library(q8c_schema INTERFACE ${schema_folder}/q8p_generated.h)
target_include_directories(q8c_schema SYSTEM INTERFACE ${schema_folder})
target_link_libraries(q8c_schema INTERFACE q8c_flatbuffers)

add_library(q8c_runtime ${Q8C_RUNTIME_KIND}
  arena_planner.cpp
  bad_values.cpp
  buffer_checks.cpp
  c_api.cpp
  cgroups.cpp
  checksum.cpp
  default_arithmetic.cpp
  executable.cpp
  executor.cpp
  file_constants.cpp
  files.cpp
  forks.cpp
  int_matmul.cpp
  isa.cpp
  matrices.cpp
  memory.cpp
  names.cpp
  program.cpp
  q8p_reader.cpp
  real.cpp
  session.cpp
  signature.cpp
  size.cpp
  size_parser.cpp
  tensor.cpp
  tensor_type.cpp
  text.cpp
  thread_pool.cpp
  tuning_cache.cpp
  ops/assertion.cpp
  ops/checks.cpp
  ops/elementwise.cpp
  ops/indexing.cpp
  ops/matmul.cpp
  ops/movement.cpp
  ops/op.cpp
  ops/q8.cpp
  ops/quantization.cpp
  ops/reductions.cpp
  ops/windows.cpp
  schedule/fuse_attention.cpp
  schedule/fuse_quantizers.cpp
  schedule/narrow.cpp
  schedule/schedule.cpp
  schedule/siblings.cpp
  schedule/stages.cpp
  schedule/stripes.cpp
  schedule/views.cpp
  tuning/race.cpp
  tuning/steps.cpp
  tuning/tactics.cpp)
add_library(q8c::runtime ALIAS q8c_runtime)
target_include_directories(q8c_runtime PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(q8c_runtime INTERFACE cxx_std_20)
target_link_libraries(q8c_runtime
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE $<BUILD_INTERFACE:q8c_schema>)

set_source_files_properties(checksum.cpp PROPERTIES
  COMPILE_OPTIONS "$<TARGET_PROPERTY:q8c_xxhash,INTERFACE_COMPILE_OPTIONS>")

add_subdirectory(cuda)
add_subdirectory(kernels)
add_subdirectory(vulkan)
