add_executable(run_seeded run_seeded.cpp)
target_link_libraries(run_seeded PRIVATE q8c_runtime)
