#include "quantizer/methods/feedback.h"

namespace q8c {
namespace {

/// The lower triangle of the inputs' second moments.
std::vector<double> momentsOf(const Floats& inputs, int64_t size) {
  constexpr int64_t kRowsAtOnce = 4;
  const int64_t rows = std::ssize(inputs) / size;
  Floats sums(size * size);
  Floats padded = inputs;
  padded.resize((rows + kRowsAtOnce - 1) / kRowsAtOnce * kRowsAtOnce * size);
  for (int64_t row = 0; row < rows; row += kRowsAtOnce) {
    const float* __restrict a = &padded[row * size];
    const float* __restrict b = a + size;
    const float* __restrict c = b + size;
    const float* __restrict d = c + size;
    for (int64_t i = 0; i < size; ++i) {
      float* __restrict line = &sums[i * size];
      for (int64_t j = 0; j <= i; ++j)
        line[j] += (a[i] * a[j] + b[i] * b[j]) + (c[i] * c[j] + d[i] * d[j]);
    }
  }
  std::vector<double> moments(sums.begin(), sums.end());
  for (double& moment : moments) moment /= static_cast<double>(rows);
  return moments;
}

}  // namespace

Feedback Feedback::of(const Floats& inputs, int64_t size, bool compensates, double typical) {
  const double rows = static_cast<double>(inputs.size()) / static_cast<double>(size);
  Feedback feedback{size};
  for (const float x : inputs) feedback.sensitivity += static_cast<double>(x) * x / rows;
  if (!compensates || !(feedback.sensitivity > 0)) return feedback;

  // The fewer the rows, the less their correlations are to be believed.
  constexpr double kFloor = 0.003;
  const double doubt = 0.25 * static_cast<double>(size) / rows;
  std::vector<double> moments = momentsOf(inputs, size);
  const double mean = feedback.sensitivity / static_cast<double>(size);
  // Most inputs may be silent.
  const double floor =
      (kFloor + doubt / 10) * (typical > 0 ? std::max(typical, mean / 1000) : mean);
  for (int64_t i = 0; i < size; ++i) moments[i * size + i] += doubt * moments[i * size + i] + floor;
  feedback.shares.resize(size * size);
  feedback.sensitivity = 0;
  for (int64_t k = size - 1; k >= 0; --k) {
    const double* __restrict line = &moments[k * size];
    feedback.sensitivity += line[k];
    for (int64_t i = 0; i < k; ++i) {
      const double share = line[i] / line[k];
      feedback.shares[k * size + i] = static_cast<float>(share);
      double* __restrict other = &moments[i * size];
      for (int64_t j = 0; j <= i; ++j) other[j] -= share * line[j];
    }
  }
  return feedback;
}

}  // namespace q8c
