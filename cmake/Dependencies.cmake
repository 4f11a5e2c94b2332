find_package(Threads REQUIRED)
find_program(Q8C_FLATC flatc REQUIRED)

# For a library whose headers will do. A cross-build of the runtime takes this machine's. Further
# arguments are what else it has in the same folder.
function(q8c_headers_as target header)
  string(MAKE_C_IDENTIFIER Q8C_FOLDER_OF_${header} folder)
  find_path(${folder} ${header} REQUIRED CMAKE_FIND_ROOT_PATH_BOTH)
  # The folder may hold this machine's C library too, which must not mix with the target's.
  set(links ${PROJECT_BINARY_DIR}/borrowed)
  file(MAKE_DIRECTORY ${links})
  string(REGEX REPLACE "/.*" "" top ${header})
  foreach(name ${top} ${ARGN})
    file(CREATE_LINK ${${folder}}/${name} ${links}/${name} SYMBOLIC)
  endforeach()
  add_library(${target} INTERFACE IMPORTED GLOBAL)
  target_compile_options(${target} INTERFACE -idirafter${links})
endfunction()

q8c_headers_as(q8c_xxhash xxhash.h)

if(CMAKE_CROSSCOMPILING AND NOT Q8C_BUILD_COMPILER)
  q8c_headers_as(fmt::fmt fmt/core.h)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # Compiling fmt's functions once, and not in every file, halves the time of the build.
    file(CONFIGURE OUTPUT fmt.cpp CONTENT "#define FMT_HEADER_ONLY\n#include <fmt/format.h>\n")
    add_library(q8c_fmt STATIC ${PROJECT_BINARY_DIR}/fmt.cpp)
    target_compile_options(q8c_fmt PRIVATE -fkeep-inline-functions -fno-inline
      -idirafter${PROJECT_BINARY_DIR}/borrowed)
    target_link_libraries(fmt::fmt INTERFACE q8c_fmt)
  else()
    target_compile_definitions(fmt::fmt INTERFACE FMT_HEADER_ONLY)
  endif()
  q8c_headers_as(hwy::hwy hwy/highway.h)
  q8c_headers_as(q8c_flatbuffers flatbuffers/flatbuffers.h)
  return()
endif()

find_package(fmt REQUIRED)
find_package(hwy REQUIRED)

# FlatBuffers has changed the case of its package name twice.
find_package(flatbuffers CONFIG REQUIRED NAMES flatbuffers FlatBuffers Flatbuffers)
add_library(q8c_flatbuffers INTERFACE)
if(TARGET flatbuffers::flatbuffers)
  target_link_libraries(q8c_flatbuffers INTERFACE flatbuffers::flatbuffers)
else()
  target_link_libraries(q8c_flatbuffers INTERFACE flatbuffers::flatbuffers_shared)
endif()

if(NOT Q8C_BUILD_COMPILER)
  return()
endif()

find_package(LLVM CONFIG REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
q8c_headers_as(q8c_protozero protozero/pbf_writer.hpp)

# Debian's CMake package for libzip fails unless its command-line tools are installed too.
find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
# From 4.5 on, libtiff reports errors for each file, and not through a global handler.
pkg_check_modules(images REQUIRED IMPORTED_TARGET libtiff-4>=4.5 libwebp libwebpdemux stb)

find_path(Q8C_CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(Q8C_CSV_LIBRARY csv REQUIRED)
add_library(q8c_csv UNKNOWN IMPORTED)
set_target_properties(q8c_csv PROPERTIES
  IMPORTED_LOCATION ${Q8C_CSV_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${Q8C_CSV_INCLUDE_DIR})

add_library(q8c_llvm INTERFACE)
target_include_directories(q8c_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(q8c_llvm INTERFACE LLVMSupport)
