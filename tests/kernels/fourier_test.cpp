#include <complex>
#include <numbers>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

TEST_CASE("fft is the sum that defines it, for small factors and for large ones") {
  const FftKind kind = GENERATE(FftKind::Forward, FftKind::Inverse, FftKind::Real);
  const int64_t length = GENERATE(1, 2, 3, 8, 30, 31, 37, 74, 400);
  const bool isReal = kind == FftKind::Real;
  const Tensor x = randomTensor(kFloat, isReal ? Dims{5, length} : Dims{5, length, 2}, 1);
  const auto bin = [&](const Dims& position) {
    const double turn =
        (kind == FftKind::Inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(length);
    std::complex<double> sum;
    for (int64_t j = 0; j < length; ++j) {
      const int64_t sample = position[0] * length + j;
      const std::complex<double> z(x.valueAt(isReal ? sample : 2 * sample),
                                   isReal ? 0 : x.valueAt(2 * sample + 1));
      sum += z * std::polar(1.0, turn * static_cast<double>(j * position[1]));
    }
    return position[2] == 0 ? sum.real() : sum.imag();
  };
  checkKernel(FftOp{kind}, {x}, tabulate(FftOp{kind}, {x}, bin), 1e-6 * std::sqrt(length));
}

}  // namespace
}  // namespace q8c::testing
