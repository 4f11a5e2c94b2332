add_library(q8c_passes OBJECT
  attention.cpp
  caches.cpp
  canonicalize.cpp
  executor_ops.cpp
  edge_cases.cpp
  flatten_control.cpp
  fold_batch_norm.cpp
  fold_constants.cpp
  fuse_q8.cpp
  input_slices.cpp
  int8_ports.cpp
  layout.cpp
  lookup_tables.cpp
  merge_duplicates.cpp
  movement_patterns.cpp
  passes.cpp
  positions.cpp
  quantized_constants.cpp
  remove_dead_code.cpp
  spell_out.cpp
  spelled_layers.cpp
  split_refused.cpp
  state_writes.cpp
  wide_rounding.cpp)
target_link_libraries(q8c_passes PUBLIC q8c_ir)
q8c_optimize_lightly(q8c_passes)
