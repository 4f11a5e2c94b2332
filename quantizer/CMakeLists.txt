add_library(q8c_quantizer OBJECT
  quantize.cpp
  annotation/annotator.cpp
  annotation/claims.cpp
  annotation/decoders.cpp
  annotation/dynamic_choice.cpp
  annotation/hazards.cpp
  annotation/observer_groups.cpp
  annotation/roles.cpp
  calibration/pt2e_histogram.cpp
  calibration/ranges.cpp
  calibration/statistics.cpp
  convert/blocks.cpp
  convert/insert_qdq.cpp
  convert/parameters.cpp
  methods/bias_correction.cpp
  methods/equalization.cpp
  methods/even_results.cpp
  methods/shared_weights.cpp
  methods/weight_matrix.cpp
  recipe/recipe.cpp
  recipe/recipe_json.cpp)
target_link_libraries(q8c_quantizer PUBLIC q8c_ir)

# These loop over every activation of every sample, or over every weight.
add_library(q8c_hot_quantizer OBJECT
  calibration/histogram.cpp
  calibration/row_moments.cpp
  calibration/row_sample.cpp
  methods/balance.cpp
  methods/block_rounding.cpp
  methods/feedback.cpp
  methods/rounding.cpp
  recipe/spec.cpp)
target_link_libraries(q8c_hot_quantizer PUBLIC q8c_ir)
target_compile_options(q8c_hot_quantizer PRIVATE $<$<CONFIG:Release,RelWithDebInfo>:-O3> -fno-trapping-math)
