#include "compiler/cli/inputs.h"

#include <algorithm>

#include "compiler/cli/console.h"
#include "compiler/latency.h"
#include "compiler/report_json.h"

namespace q8c::cli {

Result<DataSet> openData(const DataArguments& arguments) {
  DataSet data = Q8C_TRY(DataSet::open(arguments.path, arguments.limits));
  if (!data.folder().notice.empty()) printWarning(arguments.path + ": " + data.folder().notice);
  return data;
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
  if (input.path.empty()) return exampleInputs(signature);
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
