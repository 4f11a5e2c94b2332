target_sources(q8c_serializers PRIVATE
  builder.cpp
  checks.cpp
  control.cpp
  detection.cpp
  elementwise.cpp
  fourier.cpp
  model_file.cpp
  movement.cpp
  onnx_backend.cpp
  products.cpp
  qdq_backend.cpp
  qnn_backend.cpp
  quantization.cpp
  reductions.cpp
  translation.cpp
  windows.cpp)
target_link_libraries(q8c_serializers PRIVATE q8c_protozero)
