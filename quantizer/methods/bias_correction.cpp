#include "quantizer/methods/bias_correction.h"

namespace q8c {

std::vector<double> meanErrorOf(const WeightMatrix& matrix, const RoundedConstant& rounded,
                                const RowSample& rows) {
  const Floats means = rows.means();
  WeightMatrix quantized = matrix;
  quantized.tensor = rounded.levels;
  const Tensor weights = matrix.rows();
  const Tensor levels = quantized.rows();
  std::vector<double> errors(matrix.outputs);
  Floats inputs;
  for (int64_t output = 0; output < matrix.outputs; ++output) {
    if (output % (matrix.outputs / matrix.groups) == 0) {
      inputs.clear();
      for (const int64_t place : matrix.placesOf(matrix.groupOf(output)))
        inputs.push_back(means[place]);
    }
    const QuantizeOp& channel = rounded.channels[output % std::ssize(rounded.channels)];
    const auto zero = static_cast<float>(channel.zeroPoint);
    const float* weight = weights.values<float>().data() + output * matrix.depth;
    const int8_t* level = levels.values<int8_t>().data() + output * matrix.depth;
    float error = 0;
    for (size_t i = 0; i < inputs.size(); ++i)
      error += (weight[i] - (static_cast<float>(level[i]) - zero) * channel.scale) * inputs[i];
    errors[output] = error;
  }
  return errors;
}

}  // namespace q8c
