add_library(q8c_passes OBJECT
  canonicalize.cpp
  fold_batch_norm.cpp
  fold_constants.cpp
  fuse_q8.cpp
  input_slices.cpp
  layout.cpp
  lookup_tables.cpp
  merge_duplicates.cpp
  movement_patterns.cpp
  passes.cpp
  quantized_constants.cpp
  remove_dead_code.cpp
  split_refused.cpp)
target_link_libraries(q8c_passes PUBLIC q8c_ir)
