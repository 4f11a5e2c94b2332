add_library(q8c_data OBJECT
  calls/batches.cpp
  calls/call_hints.cpp
  calls/call_source.cpp
  calls/calls.cpp
  calls/class_folders.cpp
  calls/data.cpp
  calls/data_folder.cpp
  calls/data_set.cpp
  calls/label_files.cpp
  calls/label_table.cpp
  calls/labelled_data.cpp
  calls/name_column.cpp
  calls/record_calls.cpp
  calls/sample_pool.cpp
  calls/sampling.cpp
  calls/spread.cpp
  calls/spread_calls.cpp
  formats/csv_rows.cpp
  formats/npy.cpp
  formats/pickle.cpp
  formats/safetensors.cpp
  formats/saved_records.cpp
  formats/stored_tensor.cpp
  formats/tensor_files.cpp
  formats/text_file.cpp
  formats/torch_save.cpp
  formats/zip_archive.cpp)
target_link_libraries(q8c_data PUBLIC q8c_ir PRIVATE q8c_csv PkgConfig::libzip)
q8c_optimize_lightly(q8c_data)

add_library(q8c_images OBJECT
  images/bmp.cpp
  images/image_calls.cpp
  images/image_files.cpp
  images/image_options.cpp
  images/image_resizing.cpp
  images/jpeg.cpp
  images/png.cpp
  images/pnm.cpp
  images/tiff.cpp
  images/tiff_file.cpp
  images/webp.cpp)
target_link_libraries(q8c_images PUBLIC q8c_ir PRIVATE JPEG::JPEG PNG::PNG PkgConfig::images)
