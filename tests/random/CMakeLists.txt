q8c_add_test(random
  SOURCES properties_test.cpp random_graph.cpp reference.cpp
  LIBRARIES q8c_test_graphs)
