find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS
  native/arrays.cpp
  native/compiling.cpp
  native/interpreter.cpp
  native/matmul.cpp
  native/module.cpp
  native/program.cpp
  native/shared_program.cpp)
target_link_libraries(_native PRIVATE q8c_commands)

# The module, the command and the plugins of either share one copy of each library.
set_target_properties(_native q8c q8c_compiler q8c_runtime PROPERTIES
  INSTALL_RPATH ${Q8C_ORIGIN} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS _native q8c q8c_compiler q8c_runtime DESTINATION q8c)
install(FILES _q8c_command.py DESTINATION .)
