add_library(q8c_data OBJECT
  batches.cpp
  call_source.cpp
  call_hints.cpp
  calls.cpp
  data_folder.cpp
  data_set.cpp
  image_calls.cpp
  image_files.cpp
  image_options.cpp
  image_resizing.cpp
  jpeg.cpp
  label_files.cpp
  labelled_data.cpp
  npy.cpp
  pickle.cpp
  png.cpp
  safetensors.cpp
  stored_tensor.cpp
  tensor_files.cpp
  text_file.cpp
  torch_save.cpp
  zip_archive.cpp)
target_link_libraries(q8c_data PUBLIC q8c_runtime
  PRIVATE q8c_llvm JPEG::JPEG PNG::PNG PkgConfig::libzip nlohmann_json::nlohmann_json)
