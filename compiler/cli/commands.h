#pragma once

#include <optional>
#include <string>
#include <vector>

#include "importers/data/calls/calls.h"
#include "q8c/compiler/options.h"
#include "q8c/importers/import.h"
#include "q8c/runtime/thread_pool.h"
#include "runtime/execution/executor.h"

// Each command prints its results to stdout and leaves errors to its caller.
namespace q8c::cli {

struct ModelArguments {
  std::string path;
  ImportOptions import;
};

struct DataArguments {
  std::string path;
  DataLimits limits;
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

/// What `compile`, `explain` and `opt` hand to the driver.
struct CompileArguments {
  std::string model;
  CompileOptions options{.threads = ThreadPool::availableCpus()};
  std::vector<Data> calibration;
  /// What the plugins hold, for checking the names that other flags give.
  Extensions ofPlugins;
};

struct RunArguments {
  ExecutionArguments execution;
  std::string output;
};

struct EvalArguments {
  ExecutionArguments execution;
  ModelArguments reference;
  /// With any of these, the program is a model that is compiled first.
  std::string backend;
  std::string recipe;
  std::vector<Data> calibration;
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

struct ExplainArguments : CompileArguments {
  /// One that was given, and applies only to a model.
  std::string flagOfModel;
  bool json = false;
};

struct OptArguments : CompileArguments {
  std::vector<std::string> passes;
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
