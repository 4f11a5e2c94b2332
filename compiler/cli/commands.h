#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/cli/calibration_arguments.h"
#include "q8c/runtime/thread_pool.h"
#include "runtime/execution/executor.h"

// Each command prints its results to stdout and leaves errors to its caller.
namespace q8c::cli {

struct ModelArguments {
  std::string path;
  std::vector<std::string> outputs;
  std::vector<std::pair<std::string, Ints>> shapes;
  /// From Python. See ImportOptions.
  std::vector<std::pair<size_t, size_t>> axesAboveOne;
};

struct ExecutionArguments {
  ModelArguments program;
  DataArguments input;
  int threads = ThreadPool::availableCpus();
  KernelOptions kernels;
  Clipping clipping = Clipping::Fails;
  /// Empty for none. Unless it is given, it is the user's own.
  std::optional<std::string> tuningCache;
};

struct CompileArguments {
  ModelArguments model;
  CalibrationArguments calibration;
  AccuracyArguments accuracy;
  std::string output;
  std::string report;
  std::vector<std::string> requireInt8;
};

struct RunArguments {
  ExecutionArguments execution;
  std::string output;
};

struct EvalArguments {
  ExecutionArguments execution;
  ModelArguments reference;
  std::string labels;
  size_t layerCalls = 32;
  bool json = false;
};

struct BenchArguments {
  ExecutionArguments execution;
  double seconds = 1;
  bool profile = false;
  bool json = false;
};

struct TuneArguments {
  ExecutionArguments execution;
};

struct ExplainArguments {
  ModelArguments model;
  CalibrationArguments calibration;
  bool json = false;
};

struct OptArguments {
  ModelArguments graph;
  std::vector<std::string> passes;
  CalibrationArguments calibration;
  std::string output;
  bool listsPasses = false;
  bool printsAfterAll = false;
  bool timesPasses = false;
  bool verifiesNumerics = false;
};

Status compileCommand(const CompileArguments& arguments);
Status runCommand(const RunArguments& arguments);
Status evalCommand(const EvalArguments& arguments);
Status benchCommand(const BenchArguments& arguments);
Status tuneCommand(const TuneArguments& arguments);
Status explainCommand(const ExplainArguments& arguments);
Status optCommand(const OptArguments& arguments);

/// The names that `opt --passes` takes, and a table that explains them.
std::vector<std::string> optPassNames(const Extensions& extensions);
std::string optPassTable(const Extensions& extensions);

}  // namespace q8c::cli
