// Lets bench/int_matmul call the runtime in the same process as its peers.

#include "q8c/runtime/int_matmul.h"

using namespace q8c;

struct MatmulBench {
  Int8Matrices a;
  Int8Matrices b;
  PackedMatrices packed;
  Matrices<int32_t> result;
  std::unique_ptr<ThreadPool> pool;
  Isa isa;
  std::unique_ptr<TuningCache> cache = std::make_unique<TuningCache>();
};

#pragma GCC visibility push(default)
extern "C" {

const char* defaultIsa() { return nameOf(bestIsa()).c_str(); }

/// All three matrices are dense. Null if the CPU lacks the instruction set.
MatmulBench* openBench(const int8_t* a, const int8_t* b, int32_t* result, int m, int k, int n,
                       int threads, const char* isaName) {
  const std::optional<Isa> isa = parseEnum<Isa>(isaName);
  if (!isa) return nullptr;
  const Result<PackedMatrices> packed = PackedMatrices::pack({b, k, n}, *isa);
  if (!packed.ok()) return nullptr;
  return new MatmulBench{
      {a, m, k}, {b, k, n}, *packed, {result, m, n}, std::make_unique<ThreadPool>(threads), *isa};
}

bool runBench(MatmulBench* bench, bool isPacked, bool tunes) {
  const MatmulOptions options{bench->pool.get(), bench->isa, tunes ? bench->cache.get() : nullptr,
                              tunes};
  return isPacked ? int_matmul(bench->a, bench->packed, bench->result, options).ok()
                  : int_matmul(bench->a, bench->b, bench->result, options).ok();
}

void closeBench(MatmulBench* bench) { delete bench; }
}
#pragma GCC visibility pop
