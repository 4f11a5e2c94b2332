// Depthwise convolution with vpmaddwd. Each column of the image is loaded and widened once, and
// added to the sums of all the pixels whose windows hold it, which stay in registers.

#if defined(__x86_64__)

#include "runtime/kernels/loops/target_avx2.h"
// The target comes first.
#include "runtime/kernels/loops/sliding.h"
#include "runtime/kernels/loops/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

// A line has a word for each of 16 channels, in two vectors as slidingPlaceOf() orders them. They
// are no struct, which g++ would copy through memory.

HWY_INLINE __m256i pairsOf(__m256i first, __m256i second, int half) {
  return half == 0 ? _mm256_unpacklo_epi16(first, second) : _mm256_unpackhi_epi16(first, second);
}

/// The sums of the pixels whose windows are open, the oldest first.
template <int Side, int Stride>
class OpenWindows {
 public:
  HWY_INLINE OpenWindows() : before_(_mm256_setzero_si256()) {
    unrolled<kCount>([&](int window) Q8C_VECTOR_LAMBDA { clear(window); });
  }

  /// Adds the column that is the oldest window's `Tap`. load(row) gives its levels.
  template <int Tap, class Load>
  HWY_INLINE void add(const __m256i* weights, Load load) {
    // Or else each line's address would take a register.
    asm volatile("" : "+r"(weights));
    unrolled<kPairs>([&](int pair) Q8C_VECTOR_LAMBDA {
      const __m256i upper = load(2 * pair);
      const __m256i lower = load(2 * pair + 1);
      unrolled<2>([&](int half) Q8C_VECTOR_LAMBDA {
        const __m256i pairs = pairsOf(upper, lower, half);
        unrolled<Tap / Stride + 1>([&](int window) Q8C_VECTOR_LAMBDA {
          const int tap = Tap - window * Stride;
          const __m256i product = multiply(pairs, weights[2 * (tap * kPairs + pair) + half]);
          sums_[window][half] = tap == 0 && pair == 0 ? product : add(sums_[window][half], product);
        });
      });
    });
    addLastRow<Tap>(weights, load(Side - 1));
  }

  /// The same for padding, which adds nothing but still completes a pair of the last row.
  template <int Tap>
  HWY_INLINE void addPadding(const __m256i* weights, bool followsImage) {
    if (Tap % Stride == 0) clear(Tap / Stride);
    if (followsImage) addLastRow<Tap>(weights, _mm256_setzero_si256());
  }

  HWY_INLINE void storeOldest(std::byte* line) const {
    auto* halves = reinterpret_cast<__m256i*>(line);
    halves[0] = _mm256_permute2x128_si256(sums_[0][0], sums_[0][1], 0x20);
    halves[1] = _mm256_permute2x128_si256(sums_[0][0], sums_[0][1], 0x31);
  }

  HWY_INLINE void closeOldest() {
    unrolled<kCount - 1>([&](int window) Q8C_VECTOR_LAMBDA {
      sums_[window][0] = sums_[window + 1][0];
      sums_[window][1] = sums_[window + 1][1];
    });
  }

 private:
  static constexpr int kCount = (Side + Stride - 1) / Stride;
  static constexpr int kPairs = Side / 2;

  // Given intrinsics, compilers hoist the weights and then spill the sums.
  static HWY_INLINE __m256i multiply(__m256i pairs, const __m256i& weights) {
    __m256i product;
    asm volatile("vpmaddwd %2, %1, %0" : "=x"(product) : "x"(pairs), "m"(weights));
    return product;
  }

  static HWY_INLINE __m256i add(__m256i sum, __m256i product) {
    __m256i result;
    asm volatile("vpaddd %2, %1, %0" : "=x"(result) : "x"(sum), "x"(product));
    return result;
  }

  HWY_INLINE void clear(int window) {
    sums_[window][0] = sums_[window][1] = _mm256_setzero_si256();
  }

  template <int Tap>
  HWY_INLINE void addLastRow(const __m256i* weights, __m256i levels) {
    unrolled<2>([&](int half) Q8C_VECTOR_LAMBDA {
      const __m256i pairs = pairsOf(before_, levels, half);
      unrolled<Tap / Stride + 1>([&](int window) Q8C_VECTOR_LAMBDA {
        const int tap = Tap - window * Stride;
        if (tap % 2 != 0) return;
        sums_[window][half] = add(sums_[window][half],
                                  multiply(pairs, weights[2 * (Side * kPairs + tap / 2) + half]));
      });
    });
    before_ = levels;
  }

  __m256i sums_[kCount][2];
  __m256i before_;
};

template <int Side, int Stride, class Level>
void slide(const SlidingRow& given) {
  // Vector stores may alias anything, so only a copy can stay in registers.
  const SlidingRow row = given;
  const __m256i zeroPoint = _mm256_set1_epi16(static_cast<int16_t>(row.zeroPoint));
  // The first window that ends within the image may precede the result.
  const int64_t firstPixel = std::min<int64_t>((row.left - Side + 1) / Stride, 0);
  // These pixels add only columns of the image.
  const int64_t firstInside =
      std::max<int64_t>((row.left - Side + int64_t{2} * Stride - 1) / Stride, 0);
  const int64_t endInside = std::min((row.width + row.left - Side + Stride) / Stride, row.pixels);
  for (int64_t band = 0; band < row.bands; ++band) {
    OpenWindows<Side, Stride> windows;
    const auto* weights =
        reinterpret_cast<const __m256i*>(row.weights + band * slidingLines(Side) * kPanelLineBytes);
    int64_t pixel = firstPixel;
    int64_t x = pixel * Stride + Side - Stride - row.left;
    int64_t at = x * row.channels + row.firstChannel + band * kPanelColumns;
    const auto add = [&]<int Tap>(bool isInside) Q8C_VECTOR_LAMBDA {
      if (isInside || (x >= 0 && x < row.width)) {
        windows.template add<Tap>(weights, [&](int y) Q8C_VECTOR_LAMBDA {
          const Level* from = reinterpret_cast<const Level*>(row.rows[y]) + at;
          if constexpr (sizeof(Level) == 2)
            return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
          const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
          return _mm256_sub_epi16(_mm256_cvtepi8_epi16(bytes), zeroPoint);
        });
      } else {
        windows.template addPadding<Tap>(weights, x == row.width);
      }
      ++x;
      at += row.channels;
    };
    std::byte* sums = row.sums + band * row.pixels * kPanelLineBytes;
    const auto slideTo = [&](int64_t end, bool isInside) Q8C_VECTOR_LAMBDA {
      for (; pixel < end; ++pixel) {
        if constexpr (Stride == 2) add.template operator()<Side - 2>(isInside);
        add.template operator()<Side - 1>(isInside);
        if (isInside || pixel >= 0) windows.storeOldest(sums + pixel * kPanelLineBytes);
        windows.closeOldest();
      }
    };
    slideTo(std::min(firstInside, row.pixels), false);
    slideTo(endInside, true);
    slideTo(row.pixels, false);
  }
}

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {
namespace {

template <int Side>
SlidingLoop slidingLoopOf(int64_t stride, DType levels) {
  using HWY_NAMESPACE::slide;
  const bool isWide = levels == DType::Int16;
  if (stride == 1) return isWide ? slide<Side, 1, int16_t> : slide<Side, 1, int8_t>;
  if (stride == 2) return isWide ? slide<Side, 2, int16_t> : slide<Side, 2, int8_t>;
  return nullptr;
}

}  // namespace

SlidingLoop findSlidingLoop(int64_t side, int64_t stride, DType levels) {
  if (side == 3) return slidingLoopOf<3>(stride, levels);
  if (side == 5) return slidingLoopOf<5>(stride, levels);
  return side == kMaxSlidingSide ? slidingLoopOf<kMaxSlidingSide>(stride, levels) : nullptr;
}

}  // namespace q8c::kernels

#endif
