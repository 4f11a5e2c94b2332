find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS
  native/arrays.cpp
  native/compiling.cpp
  native/interpreter.cpp
  native/matmul.cpp
  native/module.cpp
  native/options.cpp
  native/program.cpp
  native/shared_program.cpp
  ../runtime/platform/forks.cpp)
target_link_libraries(_native PRIVATE q8c_headers q8c_llvm)
set_target_properties(_native PROPERTIES INSTALL_RPATH ${Q8C_ORIGIN})
install(TARGETS _native LIBRARY DESTINATION q8c COMPONENT wheel)
install(FILES _q8c_command.py DESTINATION . COMPONENT wheel)

if(Q8C_LIBRARIES_FROM)
  target_link_directories(_native PRIVATE ${Q8C_LIBRARIES_FROM}/lib)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND ${CMAKE_COMMAND} --install
    \"${Q8C_LIBRARIES_FROM}\" --component wheel --strip --prefix \"\${CMAKE_INSTALL_PREFIX}\")"
    COMPONENT wheel)
endif()
target_link_libraries(_native PRIVATE q8c_compiler q8c_runtime)
