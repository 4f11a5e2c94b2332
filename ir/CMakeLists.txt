add_library(q8c_ir OBJECT
  graph.cpp
  verifier.cpp)
target_link_libraries(q8c_ir PUBLIC q8c_runtime q8c_llvm)
