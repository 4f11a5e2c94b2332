add_library(q8c_importers OBJECT
  cut.cpp
  file_kinds.cpp
  import.cpp
  json.cpp
  json_graph.cpp
  size_text.cpp
  aten/arguments.cpp
  aten/contraction.cpp
  aten/expressions.cpp
  aten/indices.cpp
  aten/layout.cpp
  aten/schema.cpp
  aten/table.cpp
  aten/value.cpp
  aten/ops/activations.cpp
  aten/ops/arithmetic.cpp
  aten/ops/attention.cpp
  aten/ops/control.cpp
  aten/ops/convolutions.cpp
  aten/ops/copies.cpp
  aten/ops/creation.cpp
  aten/ops/distances.cpp
  aten/ops/functions.cpp
  aten/ops/gathers.cpp
  aten/ops/logic.cpp
  aten/ops/normalization.cpp
  aten/ops/ordering.cpp
  aten/ops/padding.cpp
  aten/ops/pooling.cpp
  aten/ops/products.cpp
  aten/ops/quantized.cpp
  aten/ops/recurrent.cpp
  aten/ops/reductions.cpp
  aten/ops/resampling.cpp
  aten/ops/scatters.cpp
  aten/ops/sizes.cpp
  aten/ops/views.cpp
  lowering/checks.cpp
  lowering/dynamic_quantization.cpp
  lowering/environment.cpp
  lowering/liveness.cpp
  lowering/lowering.cpp
  pt2/archive.cpp
  pt2/body.cpp
  pt2/guard_terms.cpp
  pt2/guards.cpp
  pt2/names.cpp
  pt2/pickle.cpp
  pt2/reader.cpp
  pt2/sympy.cpp
  pt2/weights.cpp)
target_link_libraries(q8c_importers PUBLIC q8c_ir PRIVATE nlohmann_json::nlohmann_json)
# Nothing here runs long, and this builds sooner.
target_compile_options(q8c_importers PRIVATE $<$<CONFIG:Release>:-O1>)

add_subdirectory(data)
