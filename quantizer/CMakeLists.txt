add_library(q8c_quantizer OBJECT
  annotator.cpp
  hazards.cpp
  histogram_observer.cpp
  insert_qdq.cpp
  observer.cpp
  observer_groups.cpp
  quantize.cpp
  spec.cpp
  survey.cpp)
target_link_libraries(q8c_quantizer PUBLIC q8c_ir)
# Observers read every activation of every sample.
set_source_files_properties(spec.cpp survey.cpp PROPERTIES COMPILE_OPTIONS -O3)
