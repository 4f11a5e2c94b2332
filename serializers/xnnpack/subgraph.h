#pragma once

#include <llvm/ADT/ArrayRef.h>

#include <optional>

#include "q8c/runtime/ops/quantization.h"
#include "serializers/xnnpack/segments.h"
#include "xnn_generated.h"

namespace q8c::xnnpack {

/// What the elements of an int8 tensor stand for.
struct Levels {
  float scale = 1;
  int64_t zeroPoint = 0;
  auto operator<=>(const Levels&) const = default;

  [[nodiscard]] float real(int64_t level) const {
    return static_cast<float>(level - zeroPoint) * scale;
  }
};

/// A tensor of an XNNPACK graph: int8 if it has levels, and otherwise float32.
struct Wire {
  uint32_t id = 0;
  Shape shape{};
  std::optional<Levels> levels{};
};

/// The range to which a node clamps its result.
struct Bounds {
  float min = -kInfinity;
  float max = kInfinity;

  [[nodiscard]] bool clamps() const { return min > -kInfinity || max < kInfinity; }
};

/// What a convolution or fully connected node packs as it loads.
struct Weights {
  /// Float32 or int8, with the output channels first unless `isTransposed`.
  Tensor weight;
  bool isTransposed = false;
  /// For an int8 weight: one for each output channel.
  Floats scales{};
  /// Float32, or int32 in steps of the input's scale times the weight's.
  Tensor bias{};
  /// All else that the packed bytes may depend on.
  std::string context{};
  /// If set, `weight` has two levels in a byte, and these are the bfloat16 scales of its blocks.
  std::optional<Tensor> blockScales{};
};

/// Builds the graph that one call of the XNNPACK delegate runs.
class Subgraph {
 public:
  /// The next argument of the call. Inputs come first.
  Wire addInput(const Shape& shape, std::optional<Levels> levels);
  void addOutput(const Wire& wire);

  /// A tensor for a node to write.
  Wire declare(const Shape& shape, std::optional<Levels> levels = {});
  /// Quantizes floats in each call, with a scale for each run over the last axes.
  Wire quantizeDynamically(const Wire& x, int axes);
  /// Gives the ids of the weight and the bias.
  std::pair<uint32_t, uint32_t> addWeights(const Weights& weights, const Wire& input);

  /// For creating the table that addNode() takes.
  flatbuffers::FlatBufferBuilder& builder() { return builder_; }
  template <class Table>
  void addNode(xnn::Operation operation, flatbuffers::Offset<Table> table, Bounds bounds = {}) {
    const auto range = bounds.clamps() ? xnn::CreateBounds(builder_, bounds.min, bounds.max) : 0;
    nodes_.push_back(xnn::CreateNode(builder_, operation, table.Union(), range));
  }

  /// The result has the operand's shape and levels.
  Wire unary(xnn::Operation operation, const Wire& x, Bounds bounds = {});
  Wire binary(xnn::Operation operation, const Wire& a, const Wire& b,
              std::optional<Levels> levels = {}, Bounds bounds = {});
  Wire clamp(const Wire& x, Bounds bounds);
  /// Quantizes, or without levels dequantizes.
  Wire convert(const Wire& x, std::optional<Levels> levels);
  Wire transpose(const Wire& x, const Ints& order);
  Result<Wire> reshape(const Wire& x, const Shape& shape);
  Wire pad(const Wire& x, const Shape& before, const Shape& after, float value);

  /// Gives the delegate's blob, and adds the weights to the named data.
  std::string finish(Segments& segments);

 private:
  struct Value {
    xnn::Datatype type;
    std::vector<uint32_t> sizes;
    xnn::Quantization quantization = xnn::Quantization::NONE;
    flatbuffers::Offset<void> parameters{};
    uint32_t constant = 0;
  };

  uint32_t add(Value value);
  std::vector<flatbuffers::Offset<xnn::Value>> writeValues();
  std::vector<flatbuffers::Offset<xnn::Constant>> writeConstants(Segments& segments);

  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Value> values_;
  std::vector<flatbuffers::Offset<xnn::Node>> nodes_;
  std::vector<Weights> weights_;
  /// The first is reserved.
  uint32_t constants_ = 1;
  std::vector<uint32_t> inputs_;
  std::vector<uint32_t> outputs_;
};

}  // namespace q8c::xnnpack
