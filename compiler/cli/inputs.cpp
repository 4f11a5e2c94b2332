#include "compiler/cli/inputs.h"

#include "compiler/cli/console.h"
#include "compiler/evaluation/latency.h"
#include "compiler/report/report_json.h"

namespace q8c::cli {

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
  limits.images = limits.images.orElse(Q8C_TRY(reportOf(program).within("the program")).images);
  DataSet data = Q8C_TRY(DataSet::open(input.path, limits, printWarning));
  if (!data.holdsImages() && !input.limits.images.isEmpty()) {
    printWarning(fmt::format("{}: holds arrays, which are used as they are, without {}", input.path,
                             input.limits.images.describe()));
  }
  return data;
}

}  // namespace q8c::cli
