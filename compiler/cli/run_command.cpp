#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/programs.h"
#include "compiler/cli/result_files.h"
#include "compiler/cpu_evaluator.h"

namespace q8c::cli {

Status runCommand(const RunArguments& arguments) {
  const ExecutionArguments& execution = arguments.execution;
  std::vector<std::string> sources{execution.input.path};
  Executor session(Q8C_TRY(openProgram(execution, &sources)), execution.threads,
                   execution.clipping);
  const DataSet data = Q8C_TRY(openInput(execution.input, session.program()));
  ResultFiles results = Q8C_TRY(ResultFiles::plan(data, arguments.output, sources));

  ProgressBar bar("Running");
  // A failure to write is no fault of the data file, whose name forEachFile() would put before it.
  Status written;
  const auto write = [&](size_t file, const Call& outputs) {
    written = results.write(file, outputs);
    return written;
  };
  const auto runFile = [&](size_t file, const CallGroup& group) -> Status {
    std::vector<Call> outputs;
    for (const Call& call : group.calls) {
      outputs.push_back(Q8C_TRY(runAndCopy(session, call)));
      bar.show(data.shareDone(file, outputs.size(), group));
    }
    if (!data.holdsImages()) return write(file, Q8C_TRY(group.join(outputs)));
    for (int64_t image = 0; image < group.samples; ++image) {
      Q8C_TRY(write(file + image, Q8C_TRY(group.samplesOf(outputs[0], image, 1))));
    }
    return {};
  };
  const Status ran = data.forEachFile(session.program().signature(), runFile);
  return written.ok() ? ran : written;
}

}  // namespace q8c::cli
