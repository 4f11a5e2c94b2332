cmake_minimum_required(VERSION 3.22)
project(application C CXX)

if(NOT TARGET q8c::runtime)
  find_package(q8c REQUIRED COMPONENTS runtime)
endif()

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE q8c::runtime)

add_executable(classify_c classify.c)
target_link_libraries(classify_c PRIVATE q8c::runtime)

add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE q8c::runtime)
