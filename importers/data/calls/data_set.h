#pragma once

#include <set>

#include "importers/data/calls/calls.h"
#include "importers/data/calls/data_folder.h"
#include "q8c/runtime/function_ref.h"

namespace q8c {

/// The DATA of the command line: a tensor file or an image, or a folder of either in name order.
/// Only one file, or one batch of images, is in memory at a time.
class DataSet {
 public:
  /// `warn` hears of files and arrays that are passed over. If the limits spread, they choose only
  /// files, and leave the samples within those to SpreadCalls.
  static Result<DataSet> open(const std::string& path, const DataLimits& limits, Warn warn = {});

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const DataLimits& limits() const { return limits_; }
  /// The same with no file left out, and without warnings.
  [[nodiscard]] DataSet withAllFiles() const;
  [[nodiscard]] bool isFolder() const { return isFolder_; }
  [[nodiscard]] bool holdsImages() const { return folder_.holdsImages; }
  /// The files in use.
  [[nodiscard]] const std::vector<std::string>& files() const { return files_; }
  /// All the files, whatever the limits. A single file is listed too.
  [[nodiscard]] const DataFolder& folder() const { return folder_; }
  /// Where a file in use stands in folder().
  [[nodiscard]] size_t positionOf(size_t file) const { return positions_[file]; }
  /// A file's path below the folder, or else its name.
  [[nodiscard]] const std::string& relativePath(size_t file) const {
    return folder_.names[positions_[file]];
  }
  /// Whether the limits may end the data early.
  [[nodiscard]] bool isLimited() const {
    return !limits_.sampling.spreads && (limits_.maxSamples > 0 || limits_.maxFiles > 0);
  }

  /// A group of images is one call, with a file for each sample from `file` on. Errors, the
  /// visitor's too, name the file.
  [[nodiscard]] Status forEachFile(const Signature& signature,
                                   FunctionRef<Status(size_t file, const CallGroup&)> visit) const;
  /// `done` is the share of the data that has been visited once this call is.
  [[nodiscard]] Status forEachCall(const Signature& signature,
                                   FunctionRef<Status(const Call&, double done)> visit) const;
  [[nodiscard]] Result<std::vector<Call>> firstCalls(const Signature& signature,
                                                     size_t count) const;
  /// The share of the data that lies up to the end of a file's first `calls` calls.
  [[nodiscard]] double shareDone(size_t file, size_t calls, const CallGroup& group) const;

 private:
  void chooseFiles(size_t count);
  [[nodiscard]] size_t mostFiles() const;
  [[nodiscard]] size_t filesIn(const CallGroup& group) const {
    return holdsImages() ? group.samples : 1;
  }
  [[nodiscard]] Result<CallGroup> read(size_t file, const Signature& signature,
                                       const DataLimits& limits) const;

  std::string path_;
  DataFolder folder_;
  std::vector<size_t> positions_;
  std::vector<std::string> files_;
  bool isFolder_ = false;
  DataLimits limits_;
  Warn warn_;
  /// Each is named once, however many files and passes meet it.
  mutable std::set<std::string> unusedArrays_;
};

}  // namespace q8c
