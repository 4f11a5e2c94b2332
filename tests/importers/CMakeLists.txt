q8c_add_test(importers
  SOURCES guards_test.cpp json_graph_test.cpp lowering_test.cpp pt2_test.cpp
  LIBRARIES q8c_compiler_internals)
