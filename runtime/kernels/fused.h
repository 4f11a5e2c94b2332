#pragma once

#include "runtime/kernels/kernel.h"
#include "runtime/kernels/loops/loops.h"

// Kernels that no op has. A session puts them in the place of steps, and they give the same bytes.
namespace q8c::kernels {

/// The first half of a dynamic matmul. Its result is Uint8, with quantizedRowBytes() for each row.
std::unique_ptr<Kernel> makeRowQuantizer(const DynamicRoundOp& op, DType levels, Isa isa);
int64_t quantizedRowBytes(DType levels, int64_t length);

/// Quantizes NCHW images, and writes them as NHWC.
std::unique_ptr<Kernel> makePlaneQuantizer(const QuantizeOp& op, Isa isa);
constexpr int64_t kMaxPlanes = 4;

/// Its operands are the first value and that of each step, and they broadcast.
std::unique_ptr<Kernel> makeChain(const Chain& chain, DType result, Isa isa);

/// Where the elements of a tensor lie in another one.
struct Strided {
  int64_t offset = 0;
  Dims strides{};
};

/// Attention with dynamic or float products, at fixed sizes. The kernel's operands are those three,
/// then the terms' choices and addends where it has them. All are float32 but the choices.
struct Attention {
  /// Neither has a bias, and the first gives floats. Their `transposeB` is in the strides.
  AttentionProduct scoring;
  AttentionProduct mixing;
  ScoreTerms terms{};
  bool safe = false;

  Dims batches{};
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t width = 0;

  /// Each has the batches' axes and then a matrix's. Those of keys and values are [depth, keys] and
  /// [keys, width], of which one is dense. In the others, the last is.
  Strided ofQueries{};
  Strided ofKeys{};
  Strided ofValues{};
  Strided ofResult{};
  std::optional<Strided> ofChoices{};
  /// Up to kMaxAddends.
  std::vector<Strided> ofAddends{};
};

constexpr size_t kMaxAddends = 2;
/// The most keys, and the greatest depth, whose sums int32 holds.
constexpr int64_t kMaxAttentionDepth = 33024;

std::unique_ptr<Kernel> makeAttention(const Attention& attention, Isa isa);

}  // namespace q8c::kernels
