#if defined(__x86_64__)

#include "runtime/kernels/loops/target_avx2.h"
// The target comes first.
#include "runtime/kernels/loops/matrix_unit-inl.h"
#include "runtime/kernels/loops/vnni-inl.h"
#include "tests/kernels/kernel_sets.h"

HWY_BEFORE_NAMESPACE();
namespace q8c::kernels::HWY_NAMESPACE {
namespace {

/// What vpdpbusd, vpdpwssd and tdpbusd do for one lane. The sum wraps.
template <class A, class B>
uint32_t dotOfWords(const void* aWord, const void* bWord) {
  A a[kWordBytes / sizeof(A)];
  B b[kWordBytes / sizeof(B)];
  std::memcpy(a, aWord, kWordBytes);
  std::memcpy(b, bWord, kWordBytes);
  uint32_t sum = 0;
  for (size_t i = 0; i < std::size(a); ++i) sum += static_cast<uint32_t>(a[i] * b[i]);
  return sum;
}

template <class A, class B>
struct VnniModel {
  static HWY_NOINLINE FloatVec accumulate(FloatVec a, FloatVec b, FloatVec sum) {
    uint32_t words[3][kLanes];
    std::memcpy(words[0], &a, sizeof(a));
    std::memcpy(words[1], &b, sizeof(b));
    std::memcpy(words[2], &sum, sizeof(sum));
    for (int64_t lane = 0; lane < kLanes; ++lane)
      words[2][lane] += dotOfWords<A, B>(&words[0][lane], &words[1][lane]);
    std::memcpy(&sum.raw, words[2], sizeof(sum));
    return sum;
  }
};

struct AmxModel {
  static constexpr int kSide = 16;
  static inline thread_local uint32_t tiles[8][kSide][kSide];

  /// Nothing may rely on what the tiles held before.
  static void prepare() { std::memset(tiles, 0xA5, sizeof(tiles)); }

  template <int Tile>
  static void load(const void* from, int64_t stride) {
    for (int row = 0; row < kSide; ++row)
      std::memcpy(tiles[Tile][row], static_cast<const std::byte*>(from) + row * stride,
                  kPanelLineBytes);
  }

  template <int Tile>
  static void store(void* to, int64_t stride) {
    for (int row = 0; row < kSide; ++row)
      std::memcpy(static_cast<std::byte*>(to) + row * stride, tiles[Tile][row], kPanelLineBytes);
  }

  template <int Sums, int A, int B>
  static void multiply() {
    static_assert(Sums != A && Sums != B && A != B, "the instruction would fault");
    for (int row = 0; row < kSide; ++row) {
      for (int word = 0; word < kSide; ++word) {
        for (int column = 0; column < kSide; ++column) {
          tiles[Sums][row][column] +=
              dotOfWords<uint8_t, int8_t>(&tiles[A][row][word], &tiles[B][word][column]);
        }
      }
    }
  }
};

}  // namespace
}  // namespace q8c::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

namespace q8c::kernels {
namespace {

template <int Panels>
const Loops& vnniModel() {
  using namespace HWY_NAMESPACE;
  static const Loops kLoops =
      withVnni<VnniModel<uint8_t, int8_t>, VnniModel<int16_t, int16_t>, Panels>(avx2Loops());
  return kLoops;
}

/// Takes four panels, as AVX-512 does, through a loop for fewer.
template <MultiplyLoop Products::*Loop, const Loops& (*Narrower)(), int ResultWidth = 0>
void inParts(const PanelProduct& whole) {
  const Products& products = Narrower().products;
  const int64_t width = products.panelsAtOnce * kPanelColumns;
  for (int64_t column = 0; column < whole.columns; column += width) {
    PanelProduct part = whole;
    PanelResult result{};
    part.columns = std::min(width, whole.columns - column);
    part.panel += column / kPanelColumns * whole.panelBytes;
    if constexpr (ResultWidth == 0) {
      part.sums += column / kPanelColumns * whole.sumPanelBytes;
    } else {
      result = *whole.result;
      result.columns = part.columns;
      result.multipliers += column;
      result.biases += column;
      result.result = static_cast<std::byte*>(result.result) + column * ResultWidth;
      part.result = &result;
    }
    (products.*Loop)(part);
  }
}

/// AVX-512's tiles of 6 x 4 vectors and its four panels at once, on vectors of half the width.
const Loops& wideVnniModel() {
  static const Loops kLoops = [] {
    Loops loops = vnniModel<2>();
    loops.products = {.panelsAtOnce = 4,
                      .floats = inParts<&Products::floats, avx2Loops>,
                      .int16s = inParts<&Products::int16s, vnniModel<2>>,
                      .bytes = inParts<&Products::bytes, vnniModel<2>>,
                      .bytesToInt8 = inParts<&Products::bytesToInt8, vnniModel<2>, 1>,
                      .bytesToFloats = inParts<&Products::bytesToFloats, vnniModel<2>, 4>,
                      .bytesToInt32 = inParts<&Products::bytesToInt32, vnniModel<2>, 4>};
    return loops;
  }();
  return kLoops;
}

}  // namespace
}  // namespace q8c::kernels

std::vector<q8c::testing::KernelSet> q8c::testing::modelledKernelSets() {
  using namespace kernels;
  if (!isAvailable(Isa::Avx2)) return {};
  static const Loops kAmx = HWY_NAMESPACE::withMatrixUnit<HWY_NAMESPACE::AmxModel, wideVnniModel>();
  return {{"model of avx_vnni", &vnniModel<1>()},
          {"model of avx512_vnni", &wideVnniModel()},
          {"model of amx", &kAmx}};
}

#else

#include "tests/kernels/kernel_sets.h"

std::vector<q8c::testing::KernelSet> q8c::testing::modelledKernelSets() { return {}; }

#endif
