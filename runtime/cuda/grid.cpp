#include "runtime/cuda/grid.h"

#include <algorithm>

namespace q8c::cuda::detail {
namespace {

constexpr int64_t kBlockThreads = 256;
constexpr int64_t kWarpThreads = 32;
constexpr int64_t kMaxBlocks = 65535;

int64_t blocksFor(int64_t size, int64_t threads) {
  return std::min((size + threads - 1) / threads, kMaxBlocks);
}

}  // namespace

Grid gridFor(Xyz extent) {
  // A block is a warp wide, unless the extent is too narrow or too low to fill that.
  int64_t width = 1;
  while (width < extent.x && (width < kWarpThreads || width * extent.y < kBlockThreads)) width *= 2;
  const int64_t height = kBlockThreads / width;
  return {{blocksFor(extent.x, width), blocksFor(extent.y, height), blocksFor(extent.z, 1)},
          {width, height, 1}};
}

}  // namespace q8c::cuda::detail
