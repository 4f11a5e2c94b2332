set(schema_folder ${CMAKE_CURRENT_BINARY_DIR}/schema)
set(generated ${schema_folder}/pte_generated.h ${schema_folder}/xnn_generated.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${Q8C_FLATC} --cpp --scoped-enums -o ${schema_folder}
          ${CMAKE_CURRENT_SOURCE_DIR}/pte.fbs ${CMAKE_CURRENT_SOURCE_DIR}/xnn.fbs
  DEPENDS pte.fbs xnn.fbs)
add_custom_target(q8c_pte_headers DEPENDS ${generated})
# Whatever waits for the .q8p schema's header, as the lint does, then waits for these too.
add_dependencies(q8c_schema q8c_pte_headers)

add_library(q8c_pte_schema INTERFACE)
add_dependencies(q8c_pte_schema q8c_pte_headers)
target_include_directories(q8c_pte_schema SYSTEM INTERFACE ${schema_folder})
target_link_libraries(q8c_pte_schema INTERFACE q8c_flatbuffers)

target_link_libraries(q8c_serializers PRIVATE q8c_pte_schema)
target_sources(q8c_serializers PRIVATE
  control.cpp
  delegate.cpp
  delegated_elementwise.cpp
  delegated_movement.cpp
  delegated_products.cpp
  delegated_reductions.cpp
  legalize.cpp
  method.cpp
  portable.cpp
  portable_elementwise.cpp
  portable_layers.cpp
  portable_movement.cpp
  portable_reductions.cpp
  pte_writer.cpp
  segments.cpp
  sizes.cpp
  subgraph.cpp
  xnnpack_backend.cpp)
# At -O1, g++ loses track of which alternative a variant holds.
target_compile_options(q8c_serializers PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
