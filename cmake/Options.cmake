if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
# Assertions guard invariants outside the inner loops, so releases keep them. Kernels ask for -O3.
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The installed headers make what they declare visible.
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(Q8C_CCACHE ccache)
if(Q8C_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${Q8C_CCACHE})
endif()

# Contraction would let the compiler change roundings from one instruction set to the next.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  add_compile_options(-fno-semantic-interposition)
  if(CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # g++ 12 misreports std::string concatenation (GCC bug 105329).
    add_compile_options(-Wno-restrict)
  endif()
endif()
if(Q8C_WERROR)
  add_compile_options(-Werror)
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ does not align Windows' stack for the wide vectors that it spills there (GCC bug 54412).
  add_compile_options(-Wa,-muse-unaligned-vector-move -Wa,-mbig-obj)
endif()
if(NOT APPLE AND NOT WIN32)
  # Debian's LLVMSupport lists libraries, such as z3, that q8c never calls.
  add_link_options(LINKER:--as-needed)
endif()

# Where an installed file lies, in its own search path for libraries.
if(APPLE)
  set(Q8C_ORIGIN @loader_path)
else()
  set(Q8C_ORIGIN $ORIGIN)
endif()

# For code that takes little of the time. It builds a third sooner.
function(q8c_optimize_lightly target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
  if(Q8C_SANITIZERS AND NOT Q8C_FUZZER)
    # Optimizing all the checks takes longer than the tests run.
    target_compile_options(${target} PRIVATE -O0)
  endif()
endfunction()

# Until 1.0 each minor release may change the binary interface, and after it each major one.
if(PROJECT_VERSION_MAJOR EQUAL 0)
  set(Q8C_ABI_VERSION 0.${PROJECT_VERSION_MINOR})
else()
  set(Q8C_ABI_VERSION ${PROJECT_VERSION_MAJOR})
endif()

function(q8c_export_api library)
  set_target_properties(${library} PROPERTIES SOVERSION ${Q8C_ABI_VERSION})
  if(NOT APPLE AND NOT WIN32)
    set(map ${PROJECT_SOURCE_DIR}/cmake/exports.map)
    target_link_options(${library} PRIVATE LINKER:--version-script=${map})
    set_target_properties(${library} PROPERTIES LINK_DEPENDS ${map})
  endif()
endfunction()
