#pragma once

#include "q8c/importers/image_options.h"
#include "q8c/ir/partition.h"

namespace q8c {

Q8C_NAMED_ENUM(Precision, None, Integer, Int8, Int16, Float)

/// What became of every source op of one method.
struct Report {
  struct Entry {
    SourceOp source;
    Precision precision = Precision::None;
    std::string backend{};
    /// Why it runs in float, as "why; remedy"; if it does not, the same as `declined`.
    std::string reason{};
    int64_t macs = 0;
    /// Why it is not delegated, or some of its work is not.
    std::string declined{};
    /// What it got beyond plain int8 and why, if it was measured to need more.
    std::string climbed{};
    /// 0 unless it has a quantized weight.
    int64_t weightBits = 0;
  };

  /// The back end that was asked for. A node on another is not delegated.
  std::string backend;
  std::vector<Entry> nodes;
  int64_t int8Macs = 0;
  int64_t int16Macs = 0;
  int64_t totalMacs = 0;
  /// Those that are delegated.
  int64_t partitions = 0;
  std::string method{};
  Signature signature{};
  /// How calibration preprocessed images, which later commands then do too.
  ImageOptions images{};
};

/// That of each op node.
llvm::DenseMap<const Node*, Precision> precisionsOfNodes(const Graph& graph);

/// 0 unless it reads a quantized weight or table.
int64_t weightBitsOf(const Node& node);

/// For an op in float: "why; remedy".
std::string floatReasonOf(const Node& node, const Target& target);

/// Reads the report off a graph that is ready for `target`.
Result<Report> buildReport(const Graph& graph, const Target& target,
                           const Partitioning& partitioning);

/// The nodes and the work of all methods. With several, each node's name starts with its method's.
Report combined(llvm::ArrayRef<Report> methods);

/// Fails if any op that a name means runs in float, or if the model has no such op. A name is an
/// ATen op such as "linear" or "aten.add.Tensor", and covers its in-place form; or "all".
Status requireInt8(const Report& report, const std::vector<std::string>& names);

}  // namespace q8c
