#include <cmath>

#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

/// Written out in doubles, over the whole cache.
Tensor attendSlowly(const CachedAttentionOp& op, const Tensors& x) {
  const int64_t group = x[0].dims[1] / x[1].dims[1];
  return tabulate(op, x, [&](const Dims& place) {
    double total = 0;
    double sum = 0;
    for (int64_t key = 0; key < x[1].dims[2]; ++key) {
      const Dims ofScore{place[0], place[1], place[2], key};
      if (op.masking != ScoreMasking::None &&
          (at(x[3], ofScore) != 0) == (op.masking == ScoreMasking::Fills))
        continue;
      double score = 0;
      for (int64_t i = 0; i < x[0].dims[3]; ++i)
        score += at(x[0], {place[0], place[1], place[2], i}) *
                 at(x[1], {place[0], place[1] / group, key, i});
      const double weight =
          std::exp(score * op.factor + (op.addendOperand() < x.size() ? at(x.back(), ofScore) : 0));
      total += weight;
      sum += weight * at(x[2], {place[0], place[1] / group, key, place[3]});
    }
    return total == 0 && op.safe ? 0 : sum / total;
  });
}

/// Query i sees the keys from i + 2 to i + 9, and the last query none.
Tensor slidingWindow(DType dtype, int64_t queries, int64_t keys, double seen, double hidden) {
  const Tensor blank = Tensor::filled(dtype, {queries, keys}, 0);
  return tabulate(ReshapeOp{{queries, keys}}, {blank}, [&](const Dims& place) {
    const bool isBlind = dtype == DType::Bool && queries > 1 && place[0] == queries - 1;
    return !isBlind && place[1] >= place[0] + 2 && place[1] <= place[0] + 9 ? seen : hidden;
  });
}

Tensors headsOf(int64_t heads, int64_t shared, int64_t queries, int64_t width) {
  return {randomTensor(DType::Float32, {2, heads, queries, width}, 1),
          randomTensor(DType::Float32, {2, shared, 80, width}, 2),
          randomTensor(DType::Float32, {2, shared, 80, width}, 3)};
}

TEST_CASE("attention on a cache takes masks, addends and grouped heads") {
  const int64_t queries = GENERATE(1, 4);
  const auto check = [&](ScoreMasking masking, int64_t shared, const Tensors& terms) {
    Tensors x = headsOf(4, shared, queries, 5);
    x.insert(x.end(), terms.begin(), terms.end());
    const CachedAttentionOp op{0.7F, masking, true};
    checkKernel(op, x, attendSlowly(op, x), 1e-5);
  };
  check(ScoreMasking::None, 4, {});
  check(ScoreMasking::Keeps, 2, {slidingWindow(DType::Bool, queries, 80, 1, 0)});
  check(ScoreMasking::None, 1, {slidingWindow(DType::Float32, queries, 80, 0.5, -3e38)});
  check(
      ScoreMasking::Fills, 2,
      {slidingWindow(DType::Bool, queries, 80, 0, 1), randomTensor(DType::Float32, {4, 1, 80}, 4)});
}

TEST_CASE("packed keys and values give the same bytes on each instruction set") {
  Tensors x = headsOf(3, 1, GENERATE(1, 5), 48);
  x.push_back(slidingWindow(DType::Bool, x[0].dims[2], 80, 1, 0));
  Tensors packed = x;
  for (const size_t i : {1, 2}) {
    packed[i] = must(runKernel(PackRowsOp(), {x[i]}, Isa::Scalar));
    checkKernel(PackRowsOp(), {x[i]}, packed[i]);
    x[i] = must(runKernel(PackRowsOp::rounding(), {x[i]}));
  }
  const CachedAttentionOp op{0.3F, ScoreMasking::Keeps, true};
  const Tensors results = runOnEachIsa(op, packed);
  checkClose(results[0], attendSlowly(op, x), 1e-4);
  for (const Tensor& result : results) checkClose(result, results[0], 0);
}

TEST_CASE("attention does not read the positions that are not filled") {
  Tensors x = headsOf(1, 1, 1, 8);
  x.push_back(slidingWindow(DType::Bool, 1, 80, 1, 0));
  const CachedAttentionOp op{.masking = ScoreMasking::Keeps};
  const Tensor expected = attendSlowly(op, x);
  std::ranges::fill(x[2].mutableValues<float>().last(size_t{70} * 8), NAN);
  checkKernel(op, x, expected, 1e-5);
}

TEST_CASE("rotary turns each pair by its angle") {
  const Tensors x{randomTensor(DType::Float32, {2, 3, 4, 6}, 1),
                  randomTensor(DType::Float32, {3, 1, 6}, 2),
                  randomTensor(DType::Float32, {3, 1, 6}, 3)};
  checkKernel(
      RotaryOp(), x,
      tabulate(RotaryOp(), x,
               [&](const Dims& place) {
                 const double other = at(x[0], {place[0], place[1], place[2], (place[3] + 3) % 6});
                 return at(x[0], place) * at(x[1], place) +
                        (place[3] < 3 ? -other : other) * at(x[2], place);
               }),
      1e-6);
}

}  // namespace
}  // namespace q8c::testing
