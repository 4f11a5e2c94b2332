// Stockham's transform for lengths with small factors, and Bluestein's convolution for the others.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "runtime/kernels/factories.h"
#include "runtime/kernels/work.h"

namespace q8c::kernels {
namespace {

/// Signals go through side by side, so every butterfly is a vector's work whatever its stride.
constexpr int64_t kSignals = 4;
using Lanes = float __attribute__((vector_size(kSignals * sizeof(float))));
constexpr int64_t kLargestRadix = 31;

struct Rotation {
  float cos;
  float sin;

  /// Clockwise by this part of a full turn.
  static Rotation of(int64_t numerator, int64_t denominator) {
    // Quarter turns are exact, so the bins of a real signal that must be real are.
    const int64_t quarter = 4 * numerator / denominator;
    const double angle = std::numbers::pi / 2 * static_cast<double>(4 * numerator % denominator) /
                         static_cast<double>(denominator);
    Rotation result{static_cast<float>(std::cos(angle)), static_cast<float>(-std::sin(angle))};
    for (int64_t i = 0; i < quarter; ++i) result = {result.sin, -result.cos};
    return result;
  }
};

struct Complexes {
  Lanes real;
  Lanes imag;

  Complexes operator+(const Complexes& z) const { return {real + z.real, imag + z.imag}; }
  Complexes operator-(const Complexes& z) const { return {real - z.real, imag - z.imag}; }
  Complexes operator*(const Rotation& w) const {
    return {real * w.cos - imag * w.sin, real * w.sin + imag * w.cos};
  }
  /// Swapping the parts before and after a transform inverts it.
  [[nodiscard]] Complexes swapped() const { return {imag, real}; }
};

int64_t firstRadixOf(int64_t length) {
  if (length % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

bool hasSmallFactors(int64_t length) {
  while (const int64_t radix = firstRadixOf(length)) length /= radix;
  return length == 1;
}

/// The transform of `radix` points that lie `step` apart. `turns` has a full turn.
void butterfly(const Complexes* x, int64_t step, int64_t radix, std::span<const Rotation> turns,
               Complexes* y) {
  if (radix == 4) {
    const Complexes even = x[0] + x[2 * step];
    const Complexes odd = x[step] + x[3 * step];
    const Complexes real = x[0] - x[2 * step];
    const Complexes imag = x[step] - x[3 * step];
    const Complexes turned{imag.imag, -imag.real};
    y[0] = even + odd;
    y[1] = real + turned;
    y[2] = even - odd;
    y[3] = real - turned;
    return;
  }
  const int64_t length = std::ssize(turns);
  const int64_t unit = length / radix;
  for (int64_t k = 0; k < radix; ++k) {
    y[k] = x[0];
    for (int64_t j = 1, turn = k * unit; j < radix; ++j, turn += k * unit) {
      if (turn >= length) turn -= length;
      y[k] = y[k] + x[j * step] * turns[turn];
    }
  }
}

/// Goes back and forth between two buffers, and leaves the result in the one that `x` then names.
void transform(Complexes*& x, Complexes*& spare, std::span<const Rotation> turns) {
  for (int64_t length = std::ssize(turns), stride = 1; length > 1;) {
    const int64_t radix = firstRadixOf(length);
    length /= radix;
    for (int64_t p = 0; p < length; ++p) {
      for (int64_t q = 0; q < stride; ++q) {
        Complexes points[kLargestRadix];
        butterfly(x + q + stride * p, stride * length, radix, turns, points);
        for (int64_t k = 0; k < radix; ++k)
          spare[q + stride * (radix * p + k)] = points[k] * turns[p * k * stride];
      }
    }
    stride *= radix;
    std::swap(x, spare);
  }
}

/// The tables and buffers for signals of one length.
class Transform {
 public:
  Transform(int64_t length, int threads)
      : length_(length),
        padded_(hasSmallFactors(length)
                    ? length
                    : static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * length - 1)))),
        tables_(layout_.add((padded_ == length ? length : 2 * padded_ + length) *
                            int64_t{sizeof(Rotation)})),
        buffers_(layout_.addPerThread(2 * padded_ * int64_t{sizeof(Complexes)}, threads)) {}

  [[nodiscard]] size_t scratchBytes() const { return layout_.bytes(); }
  [[nodiscard]] Complexes* bufferOf(int thread) const {
    return reinterpret_cast<Complexes*>(buffers_.of(thread, scratch_));
  }

  void fillTables(std::byte* scratch) {
    scratch_ = scratch;
    for (int64_t k = 0; k < padded_; ++k) turns()[k] = Rotation::of(k, padded_);
    if (padded_ == length_) return;
    Complexes* x = bufferOf(0);
    Complexes* spare = x + padded_;
    std::fill_n(x, padded_, Complexes{});
    for (int64_t k = 0, square = 0; k < length_; square = (square + 2 * k++ + 1) % (2 * length_)) {
      chirp()[k] = Rotation::of(square, 2 * length_);
      x[k] = x[(padded_ - k) % padded_] = {Lanes{chirp()[k].cos}, Lanes{-chirp()[k].sin}};
    }
    transform(x, spare, turns());
    const float share = 1 / static_cast<float>(padded_);
    for (int64_t k = 0; k < padded_; ++k)
      filter()[k] = {x[k].real[0] * share, x[k].imag[0] * share};
  }

  /// Takes the signals from the thread's buffer, and says where their spectra are.
  [[nodiscard]] const Complexes* run(int thread) const {
    Complexes* x = bufferOf(thread);
    Complexes* spare = x + padded_;
    if (padded_ == length_) {
      transform(x, spare, turns());
      return x;
    }
    for (int64_t k = 0; k < padded_; ++k) x[k] = k < length_ ? x[k] * chirp()[k] : Complexes{};
    transform(x, spare, turns());
    for (int64_t k = 0; k < padded_; ++k) x[k] = (x[k] * filter()[k]).swapped();
    transform(x, spare, turns());
    for (int64_t k = 0; k < length_; ++k) x[k] = x[k].swapped() * chirp()[k];
    return x;
  }

 private:
  [[nodiscard]] std::span<Rotation> turns() const {
    return {reinterpret_cast<Rotation*>(scratch_ + tables_), static_cast<size_t>(padded_)};
  }
  [[nodiscard]] Rotation* filter() const { return turns().data() + padded_; }
  [[nodiscard]] Rotation* chirp() const { return filter() + padded_; }

  ScratchLayout layout_;
  int64_t length_;
  int64_t padded_;
  int64_t tables_;
  ScratchLayout::PerThread buffers_;
  std::byte* scratch_ = nullptr;
};

class FftKernel final : public Kernel {
 public:
  explicit FftKernel(const FftOp& op) : kind_(op.kind) {}

  [[nodiscard]] size_t scratchBytes(std::span<const TensorView> inputs, const Dims& resultDims,
                                    int threads) const override {
    return Transform(inputs[0].dims[resultDims.rank() - 2], threads).scratchBytes();
  }

  [[nodiscard]] Status run(const KernelCall& call) const override {
    const int axis = call.resultDims.rank() - 2;
    const int64_t length = call.inputs[0].dims[axis];
    const int64_t bins = call.resultDims[axis];
    const int64_t signals = call.resultDims.product(0, axis);
    const int64_t parts = kind_ == FftKind::Real ? 1 : 2;
    const int real = kind_ == FftKind::Inverse ? 1 : 0;
    Transform fft(length, threadsOf(call.pool));
    fft.fillTables(call.scratch);
    forEachItem(call.pool, divideUp(signals, kSignals), 32 * length,
                [&](int64_t group, int thread) {
                  const int64_t first = group * kSignals;
                  const int64_t count = std::min(kSignals, signals - first);
                  Complexes* x = fft.bufferOf(thread);
                  std::fill_n(x, length, Complexes{});
                  for (int64_t lane = 0; lane < count; ++lane) {
                    const float* from =
                        call.inputs[0].values<float>().data() + (first + lane) * length * parts;
                    for (int64_t i = 0; i < length; ++i) {
                      x[i].real[lane] = from[parts * i + real];
                      if (parts == 2) x[i].imag[lane] = from[2 * i + 1 - real];
                    }
                  }
                  const Complexes* y = fft.run(thread);
                  for (int64_t lane = 0; lane < count; ++lane) {
                    float* to = static_cast<float*>(call.result) + (first + lane) * bins * 2;
                    for (int64_t i = 0; i < bins; ++i) {
                      to[2 * i + real] = y[i].real[lane];
                      to[2 * i + 1 - real] = y[i].imag[lane];
                    }
                    if (kind_ != FftKind::Real) continue;
                    // Rounding must not give these a sign, which angle() would show as a half turn.
                    to[1] = 0;
                    if (length % 2 == 0) to[2 * bins - 1] = 0;
                  }
                });
    return {};
  }

 private:
  FftKind kind_;
};

}  // namespace

KernelPtr make(const FftOp& op, const Request& /*request*/) {
  return std::make_unique<FftKernel>(op);
}

}  // namespace q8c::kernels
