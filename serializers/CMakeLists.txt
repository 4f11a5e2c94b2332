add_library(q8c_serializers OBJECT
  cpu/cpu_target.cpp
  cpu/graph_listing.cpp
  cpu/q8p_writer.cpp
  block_rows.cpp
  diagnostics.cpp
  finite_inputs.cpp
  masks.cpp
  vulkan/vulkan_backend.cpp)
target_link_libraries(q8c_serializers PUBLIC q8c_ir PRIVATE q8c_schema)
q8c_optimize_lightly(q8c_serializers)

add_subdirectory(onnx)
add_subdirectory(xnnpack)
