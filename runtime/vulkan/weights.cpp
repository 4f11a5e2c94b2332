#include "runtime/vulkan/weights.h"

#include <algorithm>

namespace q8c::vulkan {
namespace {

using Form = ConstantKey::Form;

/// Weights as [outputs, taps, inputs of a group].
struct Sizes {
  Sizes(const ConstantKey& key, const Dims& dims)
      : outputs(dims[key.form == Form::Columns ? 1 : 0]),
        taps(dims.product(1, dims.rank() - 1)),
        inputs(key.form == Form::Columns ? dims[0] : dims.back()),
        groupOutputs(std::max<int64_t>(outputs / key.groups, 1)) {}

  [[nodiscard]] int64_t firstInputOf(int64_t output) const {
    return output / groupOutputs * inputs;
  }
  /// The first input in the first word that the output's quad reads.
  [[nodiscard]] int64_t firstReadOf(int64_t output) const {
    return firstInputOf(output / 4 * 4) / 4 * 4;
  }

  int64_t outputs;
  int64_t taps;
  int64_t inputs;
  int64_t groupOutputs;
};

}  // namespace

std::optional<ConstantKey> weightsKeyOf(const Op& op, ValueId value, const Dims& dims) {
  if (const auto* conv = op.as<Q8<ConvOp>>()) {
    const bool isDepthwise = dims[3] == 1 && dims[0] == conv->op.groups;
    return ConstantKey{value, isDepthwise ? Form::Depthwise : Form::Rows, conv->op.groups};
  }
  const auto* matmul = op.as<Q8<MatmulOp>>();
  if (matmul == nullptr || dims.rank() != 2 || matmul->params.bZeroPoint != 0) return std::nullopt;
  return ConstantKey{value, matmul->op.transposeB ? Form::Rows : Form::Columns};
}

int64_t wordsPerTapOf(const ConstantKey& key, const Dims& dims) {
  const Sizes sizes(key, dims);
  int64_t widest = 0;
  for (int64_t output = 0; output < sizes.outputs; ++output)
    widest =
        std::max(widest, sizes.firstInputOf(output) + sizes.inputs - sizes.firstReadOf(output));
  return (widest + 3) / 4;
}

Tensor deviceFormOf(const ConstantKey& key, const Tensor& constant) {
  if (key.form == Form::Dense) return constant;
  const Sizes sizes(key, constant.dims);
  const int64_t words = wordsPerTapOf(key, constant.dims);
  const int64_t width = (sizes.outputs + 3) / 4 * 4;
  Tensor packed = Tensor::filled(DType::Int32, {1 + sizes.taps * words, width}, 0);
  const std::span<int32_t> lines = packed.mutableValues<int32_t>();
  const std::span<const int8_t> levels = constant.values<int8_t>();
  for (int64_t output = 0; output < sizes.outputs; ++output) {
    const int64_t skipped = sizes.firstInputOf(output) - sizes.firstReadOf(output);
    for (int64_t tap = 0; tap < sizes.taps; ++tap) {
      for (int64_t input = 0; input < sizes.inputs; ++input) {
        const int64_t from = key.form == Form::Columns
                                 ? input * sizes.outputs + output
                                 : (output * sizes.taps + tap) * sizes.inputs + input;
        const int32_t level{levels[from]};
        const int64_t place = skipped + input;
        lines[output] += level;
        lines[(1 + tap * words + place / 4) * width + output] |=
            key.form == Form::Depthwise ? level : (level & 0xFF) << (place % 4 * 8);
      }
    }
  }
  return packed;
}

}  // namespace q8c::vulkan
