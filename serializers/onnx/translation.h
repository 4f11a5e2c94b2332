#pragma once

#include <llvm/ADT/DenseMap.h>

#include <map>

#include "q8c/ir/graph.h"
#include "q8c/ir/q8_ops.h"
#include "serializers/onnx/builder.h"

// From a fused graph to ONNX. Each file of this folder translates one family of ops.
namespace q8c::onnx {

/// How ONNX Runtime's providers differ in the graphs that they run well.
struct Dialect {
  /// Whether an int8 op must be spelled dequantize, op, quantize even if it only moves data.
  bool wrapsMovement = false;
  /// Which weights are written as int8. The rest become uint8, which no x86 kernel saturates on.
  enum class SignedWeights : uint8_t { None, WithinPairBound, All };
  SignedWeights signedWeights = SignedWeights::None;
  bool usesHalf = false;
  bool hasDouble = true;
  /// Whether further ops may bring back the NaN that a maximum or minimum drops.
  bool restoresNan = true;
};

/// The signature is as in Backend::Method.
Result<Model> translate(const Graph& graph, const Signature& signature, const Dialect& dialect);

/// Axis i of a value is axis frame[i] of the tensor that holds it. A permute changes only the
/// frame, so images stay NCHW from one convolution to the next.
using Frame = Ints;

Frame plainFrame(int rank);
inline Frame imageFrame() { return {0, 2, 3, 1}; }
/// The sizes, or other properties of the axes, in the order in which the tensor has them.
Shape inFrame(const Shape& shape, const Frame& frame);

/// (level - zeroPoint) * scale, with the levels and the zero point as the graph has them.
struct Scaling {
  float scale = 1;
  int64_t zeroPoint = 0;
  /// Int8 or int16. Only quantizing needs it.
  DType dtype = DType::Int8;
};

struct Held {
  Value value;
  Frame frame;
  /// Set for quantized values. They are held as uint8 or uint16, half that range above their
  /// levels.
  std::optional<Scaling> scaling{};
};

class Translation : public Builder {
 public:
  explicit Translation(const Dialect& chosen) : Builder(chosen.usesHalf), dialect(chosen) {}

  const Dialect dialect;

  void define(const Node& node, Held held) { held_[&node] = std::move(held); }
  [[nodiscard]] Frame frameOf(const Node& node) const;
  /// That of the first of the values that is computed and has the given rank.
  [[nodiscard]] Frame commonFrame(llvm::ArrayRef<Node*> values, int rank) const;
  [[nodiscard]] std::optional<Scaling> scalingOf(const Node& node) const;

  // A frame of a higher rank gives the value leading axes of size 1, as broadcasting would.
  Value get(const Node& node, const Frame& frame) { return fetch(node, frame, false); }
  Value get(const Node& node) { return get(node, plainFrame(node.rank())); }
  /// As body(). What it rearranges inside is not there for the ops after it.
  Model::Body scopedBody(std::string name, std::vector<Model::Port> inputs,
                         llvm::function_ref<std::vector<Model::Port>()> fill);
  /// Levels as they are held when they have a scaling.
  Value getShifted(const Node& node, const Frame& frame) { return fetch(node, frame, true); }

  /// The value of an input as the graph has it, and the value for an output as the file has it.
  Value fromPort(const Value& port, const PortType& type);
  Value toPort(const Value& x, const PortType& type);

  Value quantize(const Value& x, const Scaling& scaling);
  Value dequantize(const Value& shifted, const Scaling& scaling);
  /// For levels that are int8, or shifted; with one scale, or one for each entry of the axis.
  Value dequantize(const Value& levels, const Floats& scales, int64_t zeroPoint, int64_t axis);
  /// Applies an op that keeps the scaling of its shifted operands.
  Value move(llvm::ArrayRef<Value> operands, const std::optional<Scaling>& scaling,
             llvm::function_ref<Value(llvm::ArrayRef<Value>)> apply);
  /// Quantizes with limits on the real values.
  Held quantizeWithin(const Value& x, Frame frame, const Scaling& scaling, float min, float max);
  Value clamp(const Value& x, float min, float max);
  /// Makes the extremes of parts of `x` NaN where `largest`, of the same parts, finds one.
  Value withNanOf(const Value& extremes, const Value& x,
                  llvm::function_ref<Value(const Value&)> largest);
  /// The clamp and the quantize with which a q8 op ends.
  Held finishQ8(const Value& x, Frame frame, const Q8Params& params);

 private:
  Value fetch(const Node& node, const Frame& frame, bool isShifted);
  Value converted(const Node& node, const Frame& frame, bool isShifted);

  llvm::DenseMap<const Node*, Held> held_;
  std::map<std::tuple<const Node*, Frame, bool>, Value> fetched_;
};

/// For any op but an assertion or one of control.h.
Held translateOp(Translation& out, const Node& node);

// Each gives nothing for a node of another family.
std::optional<Held> translateDetection(Translation& out, const Node& node);
std::optional<Held> translateFft(Translation& out, const Node& node);
std::optional<Held> translateElementwise(Translation& out, const Node& node);
std::optional<Held> translateMovement(Translation& out, const Node& node);
std::optional<Held> translateProduct(Translation& out, const Node& node);
std::optional<Held> translateQuantization(Translation& out, const Node& node);
std::optional<Held> translateReduction(Translation& out, const Node& node);
std::optional<Held> translateWindow(Translation& out, const Node& node);

/// The attributes of a convolution's or pool's window.
Attributes slidingAttributes(const Sliding& sliding);
/// The window of a pool that one ONNX op does, which only then can be int8.
std::optional<PoolWindow> plainWindowOf(const Node& pool);
bool isGlobalPool(const Node& pool);

}  // namespace q8c::onnx
