add_library(q8c_data OBJECT
  calls.cpp
  data_set.cpp
  label_files.cpp
  labelled_data.cpp
  npy.cpp
  safetensors.cpp
  stored_tensor.cpp
  tensor_files.cpp
  zip_archive.cpp)
target_link_libraries(q8c_data PUBLIC q8c_runtime
  PRIVATE PkgConfig::libzip nlohmann_json::nlohmann_json)
