add_library(q8c_importers OBJECT
  import.cpp
  json.cpp
  json_graph.cpp
  aten/arguments.cpp
  aten/expressions.cpp
  aten/layout.cpp
  aten/schema.cpp
  aten/table.cpp
  aten/value.cpp
  aten/ops/copies.cpp
  aten/ops/elementwise.cpp
  aten/ops/normalization.cpp
  aten/ops/products.cpp
  aten/ops/reductions.cpp
  aten/ops/sizes.cpp
  aten/ops/views.cpp
  aten/ops/windows.cpp
  lowering/checks.cpp
  lowering/environment.cpp
  lowering/liveness.cpp
  lowering/lowering.cpp
  pt2/archive.cpp
  pt2/names.cpp
  pt2/pickle.cpp
  pt2/reader.cpp
  pt2/sympy.cpp
  pt2/weights.cpp)
target_link_libraries(q8c_importers PUBLIC q8c_ir PRIVATE nlohmann_json::nlohmann_json)
# Nothing here runs long, and this builds sooner.
target_compile_options(q8c_importers PRIVATE $<$<CONFIG:Release>:-O1>)

add_subdirectory(data)
