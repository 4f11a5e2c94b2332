#pragma once

#include "importers/data/calls/data_set.h"

namespace q8c::cli {

/// Where `q8c run` writes. It never leaves the results of two runs in one folder.
class ResultFiles {
 public:
  /// For a folder of data, this creates the output folders. No file of `sources` is overwritten.
  static Result<ResultFiles> plan(const DataSet& data, const std::string& output,
                                  const std::vector<std::string>& sources);

  /// The outputs for one of the data's files.
  Status write(size_t file, const Call& outputs);

 private:
  std::vector<std::string> paths_;
  /// An earlier run's, under names in `paths_`. They stay until there is a result to replace them.
  std::vector<std::string> earlier_;
};

}  // namespace q8c::cli
