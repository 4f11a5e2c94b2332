if(NOT Q8C_HAS_VULKAN)
  add_library(q8c_vulkan OBJECT absent.cpp)
  target_link_libraries(q8c_vulkan PRIVATE q8c_headers)
  return()
endif()

# Compiles shaders/SOURCE.comp into a header NAME.h with the array NAME_code.
file(GLOB shader_parts CONFIGURE_DEPENDS shaders/*.glsl)
set(shader_headers)
function(q8c_add_shader name source)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/${name}.h)
  add_custom_command(
    OUTPUT ${header}
    COMMAND ${Q8C_GLSLANG} --quiet --target-env vulkan1.1 ${ARGN} --vn ${name}_code -o ${header}
            ${CMAKE_CURRENT_SOURCE_DIR}/shaders/${source}.comp
    DEPENDS shaders/${source}.comp ${shader_parts})
  set(shader_headers ${shader_headers} ${header} PARENT_SCOPE)
endfunction()
foreach(shader conv depthwise map matmul pointwise pool)
  q8c_add_shader(${shader} ${shader})
endforeach()
foreach(shader conv matmul pointwise)
  q8c_add_shader(${shader}_dot ${shader} -DHAS_DOT_PRODUCT)
endforeach()
add_custom_target(q8c_shaders DEPENDS ${shader_headers})
add_dependencies(q8c_schema q8c_shaders)

add_library(q8c_vulkan OBJECT
  api.cpp
  delegate.cpp
  device.cpp
  layout.cpp
  layout_choice.cpp
  plan.cpp
  recording.cpp
  resources.cpp
  shader_calls.cpp
  shader_code.cpp
  weights.cpp)
add_dependencies(q8c_vulkan q8c_shaders)
target_include_directories(q8c_vulkan SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(q8c_vulkan PRIVATE q8c_headers q8c_vulkan_headers)
q8c_optimize_lightly(q8c_vulkan)
