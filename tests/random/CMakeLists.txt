q8c_add_test(random
  SOURCES properties_test.cpp random_decoder.cpp random_graph.cpp reference.cpp
  LIBRARIES q8c_test_graphs)
if(Q8C_SANITIZERS MATCHES address)
  # Mesa leaks on AMD's CPUs. Without a driver, q8c's own leaks can still be checked.
  set_tests_properties(random PROPERTIES ENVIRONMENT VK_ICD_FILENAMES=none)
endif()
