add_library(q8c_ir OBJECT
  bind_sizes.cpp
  bodies.cpp
  caches.cpp
  evaluator.cpp
  graph.cpp
  json_writer.cpp
  module.cpp
  op_traits.cpp
  partitioner.cpp
  q8_ops.cpp
  rewriter.cpp
  shared_constants.cpp
  text_form.cpp
  verifier.cpp
  walks.cpp)
target_link_libraries(q8c_ir PUBLIC q8c_headers q8c_llvm)
q8c_optimize_lightly(q8c_ir)
