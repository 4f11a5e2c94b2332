q8c_add_test(runtime
  SOURCES bad_values_test.cpp cgroups_test.cpp flow_test.cpp fusion_test.cpp ops_test.cpp
          random_graphs_test.cpp session_test.cpp size_test.cpp tuning_test.cpp
  LIBRARIES q8c_allocations q8c_runtime_internals)
