#include "importers/data/calls/class_folders.h"

#include <algorithm>
#include <utility>

#include "support/messages/option_names.h"

namespace q8c {
namespace {

/// Empty if nothing speaks against it. An output of indices does not tell the number of classes.
std::string whyNotClasses(size_t subfolders, const Signature& signature) {
  constexpr const char* kNoScores = "the first output has no score for each subfolder";
  if (signature.outputs.empty()) return kNoScores;
  const TensorType& type = signature.outputs[0].type;
  const Dims dims = type.exampleDims();
  if (!isFloat(type.dtype)) return dims.product(1, dims.rank()) == 1 ? "" : kNoScores;
  if (dims.rank() == 0 || dims.product(1, dims.rank() - 1) > 1 ||
      std::cmp_less(dims.back(), subfolders))
    return kNoScores;
  if (std::cmp_equal(dims.back(), subfolders)) return "";
  return fmt::format("nothing says which of the model's {} classes the {} subfolders are",
                     dims.back(), subfolders);
}

}  // namespace

Status checkSubfoldersAreClasses(const DataSet& data, const Signature& signature) {
  const DataFolder& folder = data.folder();
  const auto isNested = [](const std::string& name) { return name.find('/') != std::string::npos; };
  const auto loose = std::find_if_not(folder.names.begin(), folder.names.end(), isNested);
  std::string why;
  if (!folder.classes.empty()) {
    why = whyNotClasses(folder.classes.size(), signature);
  } else if (loose == folder.names.end()) {
    why = "there is only one subfolder";
  } else if (std::any_of(folder.names.begin(), folder.names.end(), isNested)) {
    why = *loose + " lies in no subfolder";
  }
  if (why.empty()) return {};
  return optionError(
      "{}: {}, so the subfolders are not used as labels; give `labels` a table of folder,index or "
      "file,index",
      data.path(), why);
}

Result<LabelledData> openLabels(DataSet data, const std::string& labels, const Warn& warn) {
  const DataFolder& folder = data.folder();
  for (int64_t index = 0; labels.empty() && index < std::ssize(folder.classes); ++index) {
    if (std::binary_search(folder.classOf.begin(), folder.classOf.end(), index)) continue;
    warn(fmt::format(
        "the subfolder '{}' has no images, but counts as class {}; unless it is one, move it away",
        folder.classes[index], index));
    break;
  }
  return LabelledData::open(std::move(data), labels);
}

}  // namespace q8c
