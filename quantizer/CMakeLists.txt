add_library(q8c_quantizer OBJECT
  annotator.cpp
  balance.cpp
  bias_correction.cpp
  claims.cpp
  dynamic_choice.cpp
  equalization.cpp
  feedback.cpp
  hazards.cpp
  histogram.cpp
  insert_qdq.cpp
  observer_groups.cpp
  parameters.cpp
  pt2e_histogram.cpp
  quantize.cpp
  ranges.cpp
  recipe.cpp
  rounding.cpp
  row_sample.cpp
  spec.cpp
  statistics.cpp
  weight_matrix.cpp)
target_link_libraries(q8c_quantizer PUBLIC q8c_ir)
# These loop over every activation of every sample, or over every weight.
set_source_files_properties(
  balance.cpp feedback.cpp histogram.cpp rounding.cpp row_sample.cpp spec.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math")
