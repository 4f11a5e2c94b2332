#pragma once

#include "q8c/compiler/extensions.h"
#include "q8c/runtime/program.h"

namespace q8c {

/// One tensor for each input, or for each output.
using Call = std::vector<Tensor>;

struct CompileOptions {
  /// As `--backend` spells it.
  std::string backend = "cpu";
  /// The text of a JSON recipe.
  std::string recipe{};
  int threads = 1;
  Extensions extensions{};
};

struct Compiled;

/// A model that is quantized and fused for a back end.
class Compilation {
 public:
  /// Runs the float passes, calibrates, quantizes and fuses. Without calibration, products are
  /// quantized dynamically. A graph that is quantized already keeps its parameters.
  static Result<Compilation> create(const Graph& model, const std::vector<Call>& calibration,
                                    const CompileOptions& options = {});

  /// Its `warnings` are those of importing and compiling.
  [[nodiscard]] const Graph& graph() const;
  /// What became of each node of the model, as JSON.
  [[nodiscard]] const std::string& report() const;
  /// Writes the back end's file, whole or not at all.
  Status save(const std::string& path) const;
  /// For another runtime's back end, this simulates the file on q8c's executor.
  [[nodiscard]] Result<Program> program() const;

 private:
  explicit Compilation(std::shared_ptr<const Compiled> compiled) : compiled_(std::move(compiled)) {}

  std::shared_ptr<const Compiled> compiled_;
};

/// Reads all the calls of DATA, as `--calib` takes it.
Result<std::vector<Call>> readCalls(const std::string& path, const Signature& signature);

/// Runs passes by name, q8c's own or the options', and verifies the graph after each.
Status applyPasses(Graph& graph, llvm::ArrayRef<std::string> names,
                   const CompileOptions& options = {});

/// Runs a graph once, as it is.
Result<Call> runGraph(const Graph& graph, const Call& inputs);

/// Writes a JSON graph. Large constants go beside it, with the suffix .weights.npz.
Status saveGraph(const Graph& graph, const std::string& path);

}  // namespace q8c
