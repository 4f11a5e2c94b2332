# The part that needs no CUDA, so that its tests run everywhere.
add_library(q8c_cuda_plan STATIC EXCLUDE_FROM_ALL choice.cpp grid.cpp parts.cpp plan.cpp)
target_link_libraries(q8c_cuda_plan PUBLIC q8c_runtime)
