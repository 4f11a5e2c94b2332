#if defined(__x86_64__)

#include "runtime/kernels/loops/target_avx512.h"
// The target comes first.
#include "runtime/kernels/loops/matrix_unit-inl.h"

namespace q8c::kernels {
namespace {

/// What ldtilecfg reads: eight tiles of 16 rows of 64 bytes.
struct alignas(64) TileConfig {
  uint8_t palette = 1;
  uint8_t reserved[15] = {};
  uint16_t rowBytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};

struct Amx {
  /// Configuring is slow, so a thread keeps its tiles until another library changes them.
  static void prepare() {
    static constexpr TileConfig kWanted;
    TileConfig current;
    asm volatile("sttilecfg %0" : "=m"(current));
    if (std::memcmp(&current, &kWanted, sizeof(current)) != 0)
      asm volatile("ldtilecfg %0" : : "m"(kWanted));
  }

  template <int Tile>
  static void load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(Tile) : "memory");
  }

  template <int Tile>
  static void store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(stride), "i"(Tile) : "memory");
  }

  template <int Sums, int A, int B>
  static void multiply() {
    asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(A), "i"(B));
  }
};

}  // namespace

const Loops& amxLoops() {
  static const Loops kLoops = HWY_NAMESPACE::withMatrixUnit<Amx, avx512VnniLoops>();
  return kLoops;
}

}  // namespace q8c::kernels

#endif
