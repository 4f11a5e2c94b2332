# Sets Q8C_HAS_VULKAN. The build needs only headers and glslang; the loader is found at run time.
option(Q8C_VULKAN "Run programs on Vulkan, if its headers and glslang are found" ON)

set(Q8C_HAS_VULKAN OFF)
if(Q8C_VULKAN)
  find_path(Q8C_FOLDER_OF_vulkan_vulkan_core_h vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include
    CMAKE_FIND_ROOT_PATH_BOTH)
  find_program(Q8C_GLSLANG NAMES glslang glslangValidator HINTS $ENV{VULKAN_SDK}/bin)
  if(Q8C_FOLDER_OF_vulkan_vulkan_core_h AND Q8C_GLSLANG)
    set(Q8C_HAS_VULKAN ON)
    q8c_headers_as(q8c_vulkan_headers vulkan/vulkan_core.h vk_video)
  else()
    message(STATUS "Leaving out Vulkan: it needs its headers and glslang")
  endif()
endif()
