# Sets Q8C_HAS_VULKAN. The build needs only headers and glslang; the loader is found at run time.
option(Q8C_VULKAN "Run programs on Vulkan, if its headers and glslang are found" ON)

set(Q8C_HAS_VULKAN OFF)
if(Q8C_VULKAN)
  find_path(Q8C_VULKAN_HEADERS vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include
    CMAKE_FIND_ROOT_PATH_BOTH)
  find_program(Q8C_GLSLANG NAMES glslang glslangValidator HINTS $ENV{VULKAN_SDK}/bin)
  if(Q8C_VULKAN_HEADERS AND Q8C_GLSLANG)
    set(Q8C_HAS_VULKAN ON)
    add_library(q8c_vulkan_headers INTERFACE IMPORTED GLOBAL)
    target_compile_options(q8c_vulkan_headers INTERFACE -idirafter${Q8C_VULKAN_HEADERS})
  else()
    message(STATUS "Leaving out Vulkan: it needs its headers and glslang")
  endif()
endif()
