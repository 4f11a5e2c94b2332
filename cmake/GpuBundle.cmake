# The programs that scripts/gpu-bundle builds and takes.
include_guard(GLOBAL)

add_custom_target(gpu_bundle_programs)

function(q8c_add_to_gpu_bundle program)
  add_dependencies(gpu_bundle_programs ${program})
  # Installing removes this machine's folders from its search path for libraries.
  install(TARGETS ${program} RUNTIME DESTINATION bin COMPONENT gpu_bundle EXCLUDE_FROM_ALL)
endfunction()
