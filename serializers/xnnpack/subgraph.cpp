#include "serializers/xnnpack/subgraph.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/Endian.h>

#include "support/memory.h"

namespace q8c::xnnpack {
namespace {

using flatbuffers::Offset;
using xnn::Datatype;
using xnn::Operation;

constexpr uint32_t kNoArgument = UINT32_MAX;
enum Role : uint32_t { Internal, Input, Output };

Tensor transposed(const Tensor& matrix) {
  const int64_t rows = matrix.dims[0];
  const int64_t columns = matrix.dims[1];
  Tensor result(matrix.dtype, {columns, rows});
  withStorageType(matrix.dtype, [&]<class T>(T /*element*/) {
    const std::span<const T> from = matrix.values<T>();
    const std::span<T> to = result.mutableValues<T>();
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < rows; ++row)
        to[column * rows + row] = from[row * columns + column];
    }
  });
  return result;
}

/// Puts the header before a graph. The header also places inline constants, of which there are
/// none.
std::string withHeader(std::string_view graph) {
  constexpr uint16_t kHeaderBytes = 30;
  constexpr uint32_t kGraphOffset = 32;
  namespace endian = llvm::support::endian;
  std::string blob(kGraphOffset, '\0');
  blob.replace(4, 4, "XH00");
  endian::write16le(&blob[8], kHeaderBytes);
  endian::write32le(&blob[10], kGraphOffset);
  endian::write32le(&blob[14], static_cast<uint32_t>(graph.size()));
  blob += graph;
  blob.resize(alignUp(blob.size()));
  endian::write32le(&blob[18], static_cast<uint32_t>(blob.size()));
  return blob;
}

/// The sizes as XNNPACK takes them: at their examples.
std::vector<uint32_t> exampleSizes(const Shape& shape) {
  std::vector<uint32_t> sizes;
  for (const Size& size : shape) sizes.push_back(static_cast<uint32_t>(size.example()));
  return sizes;
}

}  // namespace

uint32_t Subgraph::add(Value value) {
  values_.push_back(std::move(value));
  return static_cast<uint32_t>(values_.size()) - 1;
}

Wire Subgraph::declare(const Shape& shape, std::optional<Levels> levels) {
  if (!levels) return {add({Datatype::Float32, exampleSizes(shape)}), shape};
  const auto parameters =
      xnn::CreatePerTensor(builder_, levels->scale, static_cast<int32_t>(levels->zeroPoint));
  return {
      add({Datatype::Int8, exampleSizes(shape), xnn::Quantization::PerTensor, parameters.Union()}),
      shape, levels};
}

Wire Subgraph::addInput(const Shape& shape, std::optional<Levels> levels) {
  Wire wire = declare(shape, levels);
  inputs_.push_back(wire.id);
  return wire;
}

void Subgraph::addOutput(const Wire& wire) {
  const bool isArgument =
      llvm::is_contained(inputs_, wire.id) || llvm::is_contained(outputs_, wire.id);
  outputs_.push_back(isArgument ? unary(Operation::Copy, wire).id : wire.id);
}

Wire Subgraph::quantizeDynamically(const Wire& x, int axes) {
  const uint32_t id = add({Datatype::DynamicInt8, exampleSizes(x.shape), xnn::Quantization::PerRun,
                           xnn::CreatePerRun(builder_, axes).Union()});
  addNode(Operation::Convert, xnn::CreateUnary(builder_, x.id, id));
  return {id, x.shape};
}

std::pair<uint32_t, uint32_t> Subgraph::addWeights(const Weights& weights, const Wire& input) {
  Value weight{Datatype::Float32, exampleSizes(weights.weight.type().shape)};
  if (weights.isTransposed) std::swap(weight.sizes[0], weight.sizes[1]);
  Value bias{Datatype::Float32, {weight.sizes[0]}};
  const auto quantize = [&](Value& value, Datatype type, const Floats& scales) {
    value.type = type;
    value.quantization = xnn::Quantization::PerChannel;
    value.parameters = xnn::CreatePerChannelDirect(builder_, &scales).Union();
  };
  if (!weights.scales.empty()) quantize(weight, Datatype::ChannelInt8, weights.scales);
  if (input.levels) {
    Floats steps = weights.scales;
    for (float& step : steps) step *= input.levels->scale;
    quantize(bias, Datatype::ChannelInt32, steps);
  }
  weight.constant = constants_++;
  bias.constant = constants_++;
  if (weights.blockScales) {
    weight.type = Datatype::BlockInt4;
    weight.sizes[1] *= 2;
    weight.quantization = xnn::Quantization::PerBlock;
    weight.parameters = xnn::CreatePerBlock(builder_, 0, kBlockLength, constants_++,
                                            weights.blockScales->elements())
                            .Union();
  }
  weights_.push_back(weights);
  const uint32_t weightId = add(std::move(weight));
  return {weightId, add(std::move(bias))};
}

Wire Subgraph::unary(Operation operation, const Wire& x, Bounds bounds) {
  Wire result = declare(x.shape, x.levels);
  addNode(operation, xnn::CreateUnary(builder_, x.id, result.id), bounds);
  return result;
}

Wire Subgraph::binary(Operation operation, const Wire& a, const Wire& b,
                      std::optional<Levels> levels, Bounds bounds) {
  Wire result = declare(*broadcastShapes(a.shape, b.shape), levels);
  addNode(operation, xnn::CreateBinary(builder_, a.id, b.id, result.id), bounds);
  return result;
}

Wire Subgraph::clamp(const Wire& x, Bounds bounds) {
  return bounds.clamps() ? unary(Operation::Clamp, x, bounds) : x;
}

Wire Subgraph::convert(const Wire& x, std::optional<Levels> levels) {
  if (x.levels == levels) return x;
  Wire result = declare(x.shape, levels);
  addNode(Operation::Convert, xnn::CreateUnary(builder_, x.id, result.id));
  return result;
}

Wire Subgraph::transpose(const Wire& x, const Ints& order) {
  if (llvm::is_sorted(order)) return x;
  Shape shape;
  for (const int64_t axis : order) shape.push_back(x.shape[axis]);
  Wire result = declare(shape, x.levels);
  const std::vector<uint32_t> axes(order.begin(), order.end());
  addNode(Operation::Transpose,
          xnn::CreateRearrangeDirect(builder_, axes.size(), &axes, x.id, result.id));
  return result;
}

Result<Wire> Subgraph::reshape(const Wire& x, const Shape& shape) {
  if (shape == x.shape) return x;
  std::vector<uint32_t> sizes;
  for (const Size& size : shape) sizes.push_back(size.isConstant() ? size.value() : 0);
  if (llvm::count(sizes, 0) > 1) return makeError("XNNPACK reshapes to one dynamic size at most");
  Wire result = declare(shape, x.levels);
  addNode(Operation::Reshape,
          xnn::CreateRearrangeDirect(builder_, sizes.size(), &sizes, x.id, result.id));
  return result;
}

Wire Subgraph::pad(const Wire& x, const Shape& before, const Shape& after, float value) {
  Shape shape = x.shape;
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = before[i] + shape[i] + after[i];
  if (shape == x.shape) return x;
  Wire result = declare(shape, x.levels);
  const std::vector<uint32_t> first = exampleSizes(before);
  const std::vector<uint32_t> last = exampleSizes(after);
  addNode(Operation::Pad, xnn::CreatePadDirect(builder_, &first, &last, value, x.id, result.id));
  return result;
}

std::vector<Offset<xnn::Value>> Subgraph::writeValues() {
  std::vector<std::pair<uint32_t, Role>> places(values_.size(), {kNoArgument, Internal});
  uint32_t argument = 0;
  for (const uint32_t id : inputs_) places[id] = {argument++, Input};
  for (const uint32_t id : outputs_) places[id] = {argument++, Output};
  std::vector<Offset<xnn::Value>> values;
  for (uint32_t id = 0; id < values_.size(); ++id) {
    const Value& value = values_[id];
    const auto tensor =
        xnn::CreateTensorDirect(builder_, value.type, value.sizes.size(), &value.sizes,
                                value.constant, places[id].first, places[id].second, id);
    if (value.quantization == xnn::Quantization::NONE) {
      values.push_back(xnn::CreateValue(builder_, xnn::Content::Tensor, tensor.Union()));
      continue;
    }
    const auto quantized =
        xnn::CreateQuantizedTensor(builder_, tensor, value.quantization, value.parameters);
    values.push_back(xnn::CreateValue(builder_, xnn::Content::QuantizedTensor, quantized.Union()));
  }
  return values;
}

std::vector<Offset<xnn::Constant>> Subgraph::writeConstants(Segments& segments) {
  std::vector<Offset<xnn::Constant>> constants{xnn::CreateConstant(builder_)};
  const auto name = [&](const Tensor& tensor, std::string_view context) {
    const std::string key = segments.addNamed(tensor, context);
    constants.push_back(
        xnn::CreateConstantDirect(builder_, UINT64_MAX, tensor.bytes(), key.c_str()));
  };
  for (const Weights& each : weights_) {
    name(each.isTransposed ? transposed(each.weight) : each.weight, {});
    // The runtime may cache what it packs under the two keys, also from one program to the next.
    name(each.bias, each.context);
    if (each.blockScales) name(*each.blockScales, {});
  }
  return constants;
}

std::string Subgraph::finish(Segments& segments) {
  const std::vector<Offset<xnn::Value>> values = writeValues();
  const std::vector<Offset<xnn::Constant>> constants = writeConstants(segments);
  xnn::FinishGraphBuffer(builder_, xnn::CreateGraphDirect(builder_, "0", &nodes_, &values,
                                                          inputs_.size() + outputs_.size(),
                                                          &inputs_, &outputs_, &constants));
  return withHeader(
      {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()});
}

}  // namespace q8c::xnnpack
