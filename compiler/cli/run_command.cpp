#include <filesystem>
#include <map>

#include "compiler/cli/commands.h"
#include "compiler/cli/console.h"
#include "compiler/cli/input_check.h"
#include "compiler/cli/inputs.h"
#include "compiler/cli/paths.h"
#include "compiler/cli/programs.h"
#include "compiler/cpu_evaluator.h"
#include "importers/data/tensor_files.h"

namespace q8c::cli {
namespace {

namespace fs = std::filesystem;

/// Where each data file's outputs go. For a folder, this creates the output folders.
Result<std::vector<std::string>> outputPaths(const DataSet& data, const std::string& output,
                                             const std::vector<std::string>& sources) {
  if (!data.isFolder()) {
    Q8C_TRY(checkOutputFile(output, ".npz", sources));
    return std::vector{output};
  }
  Q8C_TRY(checkOutputPath(output, sources));
  std::vector<std::string> paths;
  std::map<std::string, std::string> fileOf;
  for (const std::string& file : data.files()) {
    const fs::path path = fs::path(output) / data.relativePath(paths.size());
    paths.push_back(fs::path(path).replace_extension(".npz").string());
    const auto [other, isNew] = fileOf.try_emplace(paths.back(), file);
    if (!isNew) {
      return makeError("{} and {} would both give {}; rename one", other->second, file,
                       paths.back());
    }
  }
  Q8C_TRY(checkOverwritesNone(paths, sources));
  for (const std::string& path : paths) {
    const std::string folder = fs::path(path).parent_path().string();
    std::error_code failure;
    fs::create_directories(folder, failure);
    if (failure) return makeError("{}: cannot create the folder: {}", folder, failure.message());
  }
  return paths;
}

Status writeOutputs(const std::string& path, const Call& outputs) {
  std::vector<NamedTensor> arrays;
  for (const Tensor& output : outputs) {
    arrays.push_back({fmt::format("output_{}", arrays.size()), output});
  }
  return writeNpz(path, arrays);
}

}  // namespace

Status runCommand(const RunArguments& arguments) {
  const ExecutionArguments& execution = arguments.execution;
  std::vector<std::string> sources{execution.input.path};
  Executor session(Q8C_TRY(openProgram(execution, &sources)), execution.threads);
  const DataSet data = Q8C_TRY(openInput(execution.input, session.program()));
  const std::vector<std::string> paths = Q8C_TRY(outputPaths(data, arguments.output, sources));

  InputCheck check(session.program().listing());
  ProgressBar bar("Running");
  // A failure to write is no fault of the data file, whose name forEachFile() would put before it.
  Status written;
  const auto write = [&](size_t file, const Call& outputs) {
    written = writeOutputs(paths[file], outputs);
    return written;
  };
  const auto runFile = [&](size_t file, const CallGroup& group) -> Status {
    std::vector<Call> outputs;
    for (const Call& call : group.calls) {
      check.look(call, data.files()[file]);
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
