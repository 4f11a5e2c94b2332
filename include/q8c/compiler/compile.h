#pragma once

#include "q8c/compiler/options.h"
#include "q8c/ir/module.h"

#pragma GCC visibility push(default)

namespace q8c {

namespace detail {
struct CompilationParts;
}

/// A model that is quantized and fused for a back end.
class Compilation {
 public:
  /// compile() for one graph, and calls that are at hand.
  static Result<Compilation> create(const Graph& model, const std::vector<Call>& calibration,
                                    const CompileOptions& options = {});

  explicit Compilation(std::shared_ptr<const detail::CompilationParts> parts)
      : parts_(std::move(parts)) {}

  [[nodiscard]] std::vector<std::string> methods() const;
  /// By its position among methods(). Its `warnings` are those of importing and of the passes.
  [[nodiscard]] const Graph& graph(size_t method = 0) const;
  /// What became of each node of the model, as JSON.
  [[nodiscard]] const std::string& report() const;
  /// The same for people.
  [[nodiscard]] std::string explanation() const;
  /// What runs in int8, the size and the error. `explainer` is what gives the reasons for float.
  [[nodiscard]] std::string summary(std::string_view explainer = "the report") const;
  /// That of each output against the model, if it was measured. With several methods, the names are
  /// as in "decoder.logits".
  [[nodiscard]] std::vector<std::pair<std::string, double>> sqnrDb() const;
  /// As JSON, with a rule for each layer that climbed.
  [[nodiscard]] std::string recipe() const;
  /// All that the listener heard.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

  /// Writes the back end's file, whole or not at all.
  Status save(const std::string& path) const;
  /// For another runtime's back end, this simulates the file on q8c's executor.
  [[nodiscard]] Result<Program> program() const;

 private:
  std::shared_ptr<const detail::CompilationParts> parts_;
};

/// Runs the float passes, calibrates, quantizes, fuses, and writes the files that the options name.
/// Without calibration, products are quantized dynamically. A model that is quantized already keeps
/// its parameters. The data of several methods runs in the order given, on one state.
Result<Compilation> compile(const std::string& modelPath, const std::vector<Data>& calibration = {},
                            const CompileOptions& options = {});
Result<Compilation> compile(const Module& model, const std::vector<Data>& calibration = {},
                            const CompileOptions& options = {});

/// What Compilation::explanation() and Compilation::report() gave for the program's methods.
Result<std::string> explanationOf(const Program& program);
Result<std::string> reportOf(const Program& program);

/// Reads all the calls of a file or folder.
Result<std::vector<Call>> readCalls(const std::string& path, const Signature& signature);

/// What one pass did.
struct PassRecord {
  const Pass& pass;
  const Graph& graph;
  double milliseconds;
};

struct PassOptions {
  /// For the pass "quantize", and for verifying.
  std::vector<Data> calibration{};
  /// Hears of each pass as it ends, even if it has failed.
  std::function<void(const PassRecord& record)> afterPass{};
  /// If set, each pass must keep the outputs as closely as it promises, and this hears how closely.
  std::function<void(double sqnrDb)> verified{};
};

/// Runs passes by name, q8c's own or the options', and verifies the graph after each. "float"
/// stands for all that compile() runs before it quantizes, and "quantize" inserts the q/dq pairs.
Status applyPasses(Graph& graph, llvm::ArrayRef<std::string> names,
                   const CompileOptions& options = {}, const PassOptions& more = {});

/// Runs a graph once, as it is.
Result<Call> runGraph(const Graph& graph, const Call& inputs);

/// Writes a JSON graph. Large constants go beside it, with the suffix .weights.npz.
Status saveGraph(const Graph& graph, const std::string& path);

}  // namespace q8c

#pragma GCC visibility pop
