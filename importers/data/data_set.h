#pragma once

#include "importers/data/calls.h"
#include "runtime/function_ref.h"

namespace q8c {

/// Whether the name is that of an .npy, .npz or .safetensors file.
bool isTensorFile(const std::string& path);
/// Whether a file of this name counts as data when it lies in a folder of data.
bool isDataFile(const std::string& path);

/// The DATA of the command line: one tensor file, or a folder of them in name order. Only one
/// file is in memory at a time.
class DataSet {
 public:
  static Result<DataSet> open(const std::string& path, const DataLimits& limits);

  [[nodiscard]] bool isFolder() const { return isFolder_; }
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }
  /// A file's path below the folder, or else its name.
  [[nodiscard]] std::string relativePath(size_t file) const;
  /// Whether the limits may leave samples out.
  [[nodiscard]] bool isLimited() const { return limits_.maxSamples > 0 || limits_.maxFiles > 0; }

  /// Errors, the visitor's too, name the file.
  [[nodiscard]] Status forEachFile(const Signature& signature,
                                   FunctionRef<Status(size_t file, const CallGroup&)> visit) const;
  /// `done` is the share of the data that has been visited once this call is.
  [[nodiscard]] Status forEachCall(const Signature& signature,
                                   FunctionRef<Status(const Call&, double done)> visit) const;
  /// The share of the data that lies up to the end of a file's first `calls` calls.
  [[nodiscard]] double shareDone(size_t file, size_t calls, const CallGroup& group) const;

 private:
  std::vector<std::string> files_;
  bool isFolder_ = false;
  DataLimits limits_;
};

}  // namespace q8c
