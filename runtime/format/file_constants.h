#pragma once

#include "runtime/format/listing.h"

namespace q8c {

/// Keeps a program from holding its weights twice: in the copy of its file, and packed. It lets go
/// of each as soon as all its readers, in all methods, have their own.
class FileConstants {
 public:
  /// The listings' constants lie in `file`, which nothing else reads.
  FileConstants(std::span<Listing* const> listings, std::string_view file);

  /// One reader of a constant has packed it. After the last, the listings have only its type.
  void notePacked(const Tensor& constant);
  /// Lets go of the whole file but the constants that are still read from it.
  void finish();

 private:
  struct Stored {
    std::vector<Tensor*> holders{};
    size_t readersLeft = 0;
  };

  [[nodiscard]] bool isInFile(const void* data) const;

  std::string_view file_;
  /// By their elements.
  std::map<const void*, Stored> stored_;
};

}  // namespace q8c
