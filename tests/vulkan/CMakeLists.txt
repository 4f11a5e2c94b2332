include(${PROJECT_SOURCE_DIR}/cmake/GpuBundle.cmake)

if(Q8C_HAS_VULKAN)
  q8c_add_test(vulkan
    SOURCES comparison.cpp device_test.cpp layout_test.cpp portability_test.cpp rounding_test.cpp
      shaders_test.cpp
    LIBRARIES q8c_vulkan_headers q8c_runtime_internals)
  q8c_add_to_gpu_bundle(vulkan_test)
else()
  add_test(NAME vulkan COMMAND sh -c "echo 'Vulkan was left out.'; exit 77")
endif()
set(synchronization VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)
set_tests_properties(vulkan PROPERTIES
  SKIP_RETURN_CODE 77
  ENVIRONMENT "VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation;VK_LAYER_ENABLES=${synchronization}"
  FAIL_REGULAR_EXPRESSION "Validation (Error|Warning)")
# The driver and the validation layer leak at exit, partly from code that is unloaded by then.
set_property(TEST vulkan APPEND PROPERTY ENVIRONMENT LSAN_OPTIONS=detect_leaks=0)
