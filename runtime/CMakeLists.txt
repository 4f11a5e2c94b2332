set(schema_folder ${CMAKE_CURRENT_BINARY_DIR}/schema)
add_custom_command(
  OUTPUT ${schema_folder}/q8p_generated.h
  COMMAND ${Q8C_FLATC} --cpp --scoped-enums -o ${schema_folder} ${CMAKE_CURRENT_SOURCE_DIR}/format/q8p.fbs
  DEPENDS format/q8p.fbs)
add_library(q8c_schema INTERFACE ${schema_folder}/q8p_generated.h)
target_include_directories(q8c_schema SYSTEM INTERFACE ${schema_folder})
target_link_libraries(q8c_schema INTERFACE q8c_flatbuffers)

add_library(q8c_executor OBJECT
  core/names.cpp
  core/real.cpp
  core/signature.cpp
  core/size.cpp
  core/size_parser.cpp
  core/tensor.cpp
  core/tensor_type.cpp
  ops/assertion.cpp
  ops/attention.cpp
  ops/blocks.cpp
  ops/caches.cpp
  ops/control.cpp
  ops/detection.cpp
  ops/elementwise.cpp
  ops/fourier.cpp
  ops/indexing.cpp
  ops/matmul.cpp
  ops/movement.cpp
  ops/op.cpp
  ops/q8.cpp
  ops/quantization.cpp
  ops/reductions.cpp
  ops/windows.cpp
  execution/bad_values.cpp
  execution/buffer_checks.cpp
  execution/executable.cpp
  execution/executor.cpp
  execution/sizing.cpp
  execution/states.cpp
  execution/flow/flow_runner.cpp
  execution/schedule/attention_views.cpp
  execution/schedule/chains.cpp
  execution/schedule/fuse_quantizers.cpp
  execution/schedule/in_place.cpp
  execution/schedule/narrow.cpp
  execution/schedule/parts.cpp
  execution/schedule/schedule.cpp
  execution/schedule/siblings.cpp
  execution/schedule/stages.cpp
  execution/schedule/stripes.cpp
  execution/schedule/views.cpp
  platform/isa.cpp
  platform/thread_pool.cpp)
target_link_libraries(q8c_executor PRIVATE q8c_headers)

# What runs once for each load or call.
add_library(q8c_loading OBJECT
  api/c_api.cpp
  api/int_matmul.cpp
  api/matrices.cpp
  api/program.cpp
  api/session.cpp
  execution/flow/bodies.cpp
  execution/flow/flow.cpp
  format/file_constants.cpp
  format/q8p_reader.cpp
  tuning/peak.cpp
  tuning/race.cpp
  tuning/steps.cpp
  tuning/tactics.cpp
  tuning/tuning_cache.cpp
  vulkan/support.cpp)
target_link_libraries(q8c_loading PRIVATE q8c_headers q8c_schema)
q8c_optimize_lightly(q8c_loading)

add_subdirectory(kernels)
add_subdirectory(vulkan)
set(objects)
foreach(part support executor loading kernels hot_kernels vulkan)
  list(APPEND objects $<TARGET_OBJECTS:q8c_${part}>)
endforeach()

add_library(q8c_runtime ${Q8C_RUNTIME_KIND} ${objects})
add_library(q8c::runtime ALIAS q8c_runtime)
target_include_directories(q8c_runtime PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(q8c_runtime INTERFACE cxx_std_20)
target_link_libraries(q8c_runtime PUBLIC fmt::fmt Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
if(NOT Q8C_STATIC_RUNTIME)
  q8c_export_api(q8c_runtime)
endif()

# The same objects with nothing hidden, for tests and benchmarks.
add_library(q8c_runtime_internals STATIC EXCLUDE_FROM_ALL ${objects})
target_link_libraries(q8c_runtime_internals PUBLIC q8c_headers ${CMAKE_DL_LIBS})

add_subdirectory(cuda)
