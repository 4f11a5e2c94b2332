#include "compiler/cli/inputs.h"

#include <algorithm>
#include <utility>

#include "compiler/cli/console.h"
#include "compiler/evaluation/latency.h"
#include "compiler/report/report_json.h"

namespace q8c::cli {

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

Result<DataSet> openData(const DataArguments& arguments) {
  return DataSet::open(arguments.path, arguments.limits, printWarning);
}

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
  return makeError(
      "{}: {}, so the subfolders are not used as labels; give --labels a table of folder,index or "
      "file,index",
      data.path(), why);
}

Result<LabelledData> openLabels(DataSet data, const std::string& labels) {
  const DataFolder& folder = data.folder();
  for (int64_t index = 0; labels.empty() && index < std::ssize(folder.classes); ++index) {
    if (std::binary_search(folder.classOf.begin(), folder.classOf.end(), index)) continue;
    printWarning(fmt::format(
        "the subfolder '{}' has no images, but counts as class {}; unless it is one, move it away",
        folder.classes[index], index));
    break;
  }
  return LabelledData::open(std::move(data), labels);
}

Result<Call> timedInputs(const Executable& program, DataArguments input) {
  const Signature& signature = program.signature();
  if (input.path.empty()) return exampleInputs(signature, program.listing().calibratedRanges);
  input.limits.maxFiles = 1;
  Call first;
  const DataSet data = Q8C_TRY(openInput(input, program));
  Q8C_TRY(data.forEachFile(signature, [&](size_t /*file*/, const CallGroup& group) {
    if (first.empty()) first = group.calls.front();
    return Status();
  }));
  return first;
}

Result<DataSet> openInput(const DataArguments& input, const Executable& program) {
  DataLimits limits = input.limits;
  limits.images = limits.images.orElse(
      Q8C_TRY(imageOptionsFromJson(program.listing().report).within("the program")));
  DataSet data = Q8C_TRY(openData({input.path, limits}));
  if (!data.holdsImages() && !input.limits.images.isEmpty()) {
    printWarning(fmt::format("{}: holds arrays, which are used as they are, without {}", input.path,
                             input.limits.images.asFlags()));
  }
  return data;
}

}  // namespace q8c::cli
