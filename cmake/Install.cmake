# A package for find_package(q8c), in the components runtime, compiler and cuda.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(Q8C_BUILD_COMPILER)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  # In a wheel, the command lies beside the libraries.
  set_target_properties(q8c PROPERTIES INSTALL_RPATH "${Q8C_ORIGIN}/${bin_to_lib};${Q8C_ORIGIN}")
  set_target_properties(q8c_compiler PROPERTIES INSTALL_RPATH ${Q8C_ORIGIN})
  set_target_properties(q8c q8c_compiler PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  # The module, the command and the plugins of either share one copy of each library.
  install(TARGETS q8c q8c_compiler q8c_runtime
    RUNTIME DESTINATION q8c COMPONENT wheel EXCLUDE_FROM_ALL
    LIBRARY DESTINATION q8c COMPONENT wheel EXCLUDE_FROM_ALL NAMELINK_SKIP)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/q8c)

# All that is installed, without the tests.
add_custom_target(q8c_product)

# q8c_install(COMPONENT TARGETS...) gives the first target the name q8c::COMPONENT.
function(q8c_install component main)
  add_dependencies(q8c_product ${main} ${ARGN})
  set_target_properties(${main} PROPERTIES EXPORT_NAME ${component})
  install(TARGETS ${main} ${ARGN} EXPORT q8c_${component} COMPONENT ${component}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT q8c_${component} NAMESPACE q8c:: DESTINATION ${package_folder}
    COMPONENT ${component})
endfunction()

# q8c_if_unbuilt(VARIABLE TARGETS...) gives a condition for the install script.
function(q8c_if_unbuilt variable)
  list(TRANSFORM ARGN REPLACE ".+" "NOT EXISTS \"$<TARGET_FILE:\\0>\"")
  list(JOIN ARGN " OR " condition)
  set(${variable} "${condition}" PARENT_SCOPE)
endfunction()

set(how_to_build "`make`, or `cmake --build ${PROJECT_BINARY_DIR} --target q8c_product`")

# q8c_require_built(COMPONENT TARGETS...) stops before anything is installed, with what to do.
function(q8c_require_built component)
  q8c_if_unbuilt(unbuilt ${ARGN})
  install(CODE "if(${unbuilt})
    message(FATAL_ERROR \"q8c's ${component} is not built; first run ${how_to_build}\")
  endif()" COMPONENT ${component})
endfunction()

function(q8c_install_headers component)
  foreach(name ${ARGN})
    if(name MATCHES "\\.h$")
      install(FILES include/q8c/${name} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/q8c
        COMPONENT ${component})
    else()
      install(DIRECTORY include/q8c/${name} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/q8c
        COMPONENT ${component} PATTERN cuda EXCLUDE)
    endif()
  endforeach()
endfunction()

q8c_require_built(runtime q8c_runtime)
if(Q8C_BUILD_COMPILER)
  q8c_require_built(compiler q8c_compiler q8c)
endif()

set_target_properties(q8c_runtime PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
q8c_install(runtime q8c_runtime)
q8c_install_headers(runtime c_api.h runtime.h version.h runtime)

if(Q8C_BUILD_COMPILER)
  q8c_install(compiler q8c_compiler q8c)
  q8c_install_headers(compiler compiler.h compiler importers ir passes quantizer serializers)
endif()

if(Q8C_HAS_CUDA)
  # `make demo` does not build it. The script then acts for a while as if another component were
  # asked for, which passes over its headers and its part of the package too.
  q8c_if_unbuilt(unbuilt q8c_cuda q8c_cuda_plan)
  install(CODE "if(NOT CMAKE_INSTALL_COMPONENT AND (${unbuilt}))
    message(STATUS \"Leaving out the CUDA library, which is not built; for it, run ${how_to_build}\")
    set(CMAKE_INSTALL_COMPONENT without_cuda)
  endif()" COMPONENT cuda)
  q8c_require_built(cuda q8c_cuda q8c_cuda_plan)
  q8c_install(cuda q8c_cuda q8c_cuda_plan)
  install(DIRECTORY include/q8c/runtime/cuda DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/q8c/runtime
    COMPONENT cuda)
  install(CODE [[if(CMAKE_INSTALL_COMPONENT STREQUAL "without_cuda")
    set(CMAKE_INSTALL_COMPONENT "")
  endif()]] ALL_COMPONENTS)
endif()

configure_package_config_file(cmake/q8cConfig.cmake.in q8cConfig.cmake
  INSTALL_DESTINATION ${package_folder} NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
# A project that asks for a version gets one with the same soname.
if(PROJECT_VERSION_MAJOR EQUAL 0)
  write_basic_package_version_file(q8cConfigVersion.cmake COMPATIBILITY SameMinorVersion)
else()
  write_basic_package_version_file(q8cConfigVersion.cmake COMPATIBILITY SameMajorVersion)
endif()
install(FILES ${PROJECT_BINARY_DIR}/q8cConfig.cmake ${PROJECT_BINARY_DIR}/q8cConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT runtime)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT runtime)
