#include "quantizer/methods/weight_matrix.h"

#include "ir/op_traits.h"

namespace q8c {
namespace {

Tensor transposed(const Tensor& matrix, int64_t height, int64_t width) {
  constexpr int64_t kTile = 32;
  Tensor result(matrix.dtype, {width, height});
  withStorageType(matrix.dtype, [&]<class T>(T) {
    const T* from = matrix.values<T>().data();
    T* to = result.mutableValues<T>().data();
    for (int64_t top = 0; top < height; top += kTile) {
      for (int64_t x = 0; x < width; ++x) {
        for (int64_t y = top; y < std::min(top + kTile, height); ++y)
          to[x * height + y] = from[y * width + x];
      }
    }
  });
  return result;
}

}  // namespace

bool hasWeightMatrix(const Node& node) {
  if (!node.is<MatmulOp, ConvOp>() || (node.operands().size() > 2 && !node.operand(2)->constant()))
    return false;
  const Tensor* weight = node.operand(1)->constant();
  if (!weight || weight->elements() == 0 || node.operand(0)->constant()) return false;
  return node.is<ConvOp>() || weight->dims.product(0, weight->dims.rank() - 2) == 1;
}

WeightMatrix::WeightMatrix(const Node& product)
    : tensor(*product.operand(1)->constant()),
      outputs(tensor.dims[channelAxisOfWeight(product)]),
      depth(tensor.elements() / outputs),
      isDepthFirst(channelAxisOfWeight(product) == tensor.dims.rank() - 1) {
  if (const auto* conv = product.as<ConvOp>()) {
    taps = tensor.dims[1] * tensor.dims[2];
    groups = conv->groups;
  }
}

Ints WeightMatrix::placesOf(int64_t group) const {
  const int64_t width = depth / taps;
  Ints places(depth);
  for (int64_t i = 0; i < depth; ++i)
    places[i] = i / width * channels() + group * width + i % width;
  return places;
}

Tensor WeightMatrix::rows() const {
  return isDepthFirst ? transposed(tensor, depth, outputs) : tensor.reshaped({outputs, depth});
}

Tensor WeightMatrix::stored(const Tensor& rows) const {
  return (isDepthFirst ? transposed(rows, outputs, depth) : rows).reshaped(tensor.dims);
}

Node* addToBias(Graph& graph, Node& product, const std::vector<double>& terms) {
  const bool hadBias = product.operands().size() > 2;
  Tensor bias(DType::Float32, {std::ssize(terms)});
  for (size_t i = 0; i < terms.size(); ++i) {
    bias.mutableValues<float>()[i] = static_cast<float>(
        terms[i] + (hadBias ? product.operand(2)->constant()->values<float>()[i] : 0));
  }
  if (hadBias) {
    replaceConstant(graph, product, 2, std::move(bias));
    return &product;
  }
  const std::string name = product.name();
  Node* constant = graph.addConstant(name + ".bias", std::move(bias), &product);
  Node* biased = *graph.addOp(name, *product.op(),
                              {product.operand(0), product.operand(1), constant}, &product);
  biased->continueWorkOf(product);
  product.replaceAllUsesWith(biased);
  graph.erase(&product);
  graph.rename(biased, name);
  return biased;
}

void replaceConstant(Graph& graph, Node& reader, unsigned index, Tensor value) {
  Node* old = reader.operand(index);
  const std::string name = old->name();
  reader.setOperand(index, graph.addConstant(name, std::move(value), &reader));
  if (!old->uses().empty()) return;
  graph.erase(old);
  graph.rename(reader.operand(index), name);
}

}  // namespace q8c
