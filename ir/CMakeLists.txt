add_library(q8c_ir OBJECT
  bind_sizes.cpp
  evaluator.cpp
  graph.cpp
  json_text.cpp
  json_writer.cpp
  op_traits.cpp
  partitioner.cpp
  q8_ops.cpp
  rewriter.cpp
  suggestions.cpp
  text_form.cpp
  verifier.cpp
  walks.cpp)
target_link_libraries(q8c_ir PUBLIC q8c_runtime q8c_llvm)
target_link_libraries(q8c_ir PRIVATE nlohmann_json::nlohmann_json)
