#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "q8c/runtime/result.h"

namespace q8c {

/// Whether the name is that of an .npy, .npz, .safetensors, .pt or .pth file.
bool isTensorFile(const std::string& path);
/// Whether the name is that of an image, of any common format.
bool isImageFile(const std::string& path);
/// Whether a file of this name counts as data when it lies in a folder of data.
bool isDataFile(const std::string& path);

/// The data in a folder: its tensor files, or the images in and below it, whichever are more.
struct DataFolder {
  /// Relative to the folder, in name order.
  std::vector<std::string> names{};
  bool holdsImages = false;
  /// The subfolders in name order, if they are several and every image lies in one.
  std::vector<std::string> classes{};
  /// For each name, if there are classes.
  std::vector<int64_t> classOf{};
  /// Say which files are passed over.
  std::vector<std::string> notices{};

  static Result<DataFolder> list(const std::string& path);

  /// Ascending indices of at most `count` names, from each class alike. They are the first of their
  /// class or of the folder, unless it `spreads`.
  [[nodiscard]] std::vector<size_t> choose(size_t count, bool spreads) const;
  /// Fails if the classes' names hold numbers that put them in another order.
  [[nodiscard]] Status checkClassOrder() const;
};

}  // namespace q8c
