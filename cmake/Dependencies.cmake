find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(LLVM CONFIG REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)

# FlatBuffers has changed the case of its package name twice.
find_package(flatbuffers CONFIG REQUIRED NAMES flatbuffers FlatBuffers Flatbuffers)
find_program(Q8C_FLATC flatc REQUIRED)
add_library(q8c_flatbuffers INTERFACE)
if(TARGET flatbuffers::flatbuffers)
  target_link_libraries(q8c_flatbuffers INTERFACE flatbuffers::flatbuffers)
else()
  target_link_libraries(q8c_flatbuffers INTERFACE flatbuffers::flatbuffers_shared)
endif()

# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

add_library(q8c_llvm INTERFACE)
target_include_directories(q8c_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(q8c_llvm INTERFACE LLVMSupport)
