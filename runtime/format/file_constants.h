#pragma once

#include "runtime/format/listing.h"

namespace q8c {

/// Keeps a program from holding its weights twice: in the copy of its file, and packed. It lets go
/// of each as soon as all its readers have their own.
class FileConstants {
 public:
  /// The listing's constants lie in order in `file`, which nothing else reads.
  FileConstants(Listing& listing, std::string_view file);

  /// One reader of the value has packed it. After the last, the listing has only its type.
  void notePacked(ValueId value);
  /// Lets go of the whole file but the constants that are still read from it.
  void finish();

 private:
  Listing& listing_;
  std::string_view file_;
  std::vector<size_t> readersLeft_;
};

}  // namespace q8c
