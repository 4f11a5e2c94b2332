#include "runtime/tuning/tactics.h"

#include "runtime/kernels/products/weight_store.h"
#include "runtime/kernels/work.h"
#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

using kernels::Algorithm;
using kernels::Split;
using kernels::Tactic;

/// Between them they hold every algorithm, width and split, and the ends of the rows that a cache
/// may name.
constexpr Tactic kTactics[] = {{Algorithm::Default, 1, 1, Split::Rows},
                               {Algorithm::Direct, 2, 24, Split::Columns},
                               {Algorithm::Winograd2, 3, 7, Split::Columns},
                               {Algorithm::Winograd4, 1, kernels::kMaxBlockRows, Split::Rows},
                               {Algorithm::Winograd4, 3, 24},
                               {Algorithm::Floats, 4, 48},
                               {Algorithm::Vectors, 3}};

void checkTactics(const Op& op, const Tensors& inputs) {
  const Tensor expected = must(runKernel(op, inputs, Isa::Scalar));
  for (const KernelSet& set : kernelSets(true)) {
    for (const Tactic& tactic : kTactics) {
      INFO(op.name() << " on " << set.name << " with " << tuning::toText(tactic));
      checkClose(must(runKernel(op, inputs, set, 3, Knowledge::Constants, tactic)), expected, 0);
    }
  }
}

Tensors levels(const Dims& a, const Dims& b) {
  return {randomTensor(DType::Int8, a, 1), randomTensor(DType::Int8, b, 2)};
}

TEST_CASE("no tactic changes a product") {
  Q8Params params = sampleParams(DType::Int8, 2e5);
  params.bZeroPoint = GENERATE(0, 9);
  const Sliding padded{.padding = {1, 1, 1, 1}};
  checkTactics(Q8<MatmulOp>{{}, params}, levels({53, 70}, {70, 101}));
  checkTactics(Q8<ConvOp>{{padded}, params}, levels({1, 9, 14, 24}, {70, 3, 3, 24}));
  checkTactics(Q8<ConvOp>{{padded, 40}, params}, levels({1, 5, 6, 40}, {40, 3, 3, 1}));
  checkTactics(DynamicQ8<MatmulOp>{.product = {{}, params}, .aSpan = ScaleSpan::Row},
               {randomTensor(DType::Float32, {31, 70}, 1), randomTensor(DType::Int8, {70, 83}, 2)});
}

TEST_CASE("a tactic cannot force Winograd beyond its bounds") {
  checkTactics(Q8<ConvOp>{{}, {.aZeroPoint = -128}},
               {Tensor::filled(DType::Int8, {1, 6, 6, 115}, 127),
                Tensor::filled(DType::Int8, {1, 3, 3, 115}, -128)});
}

TEST_CASE("a tactic chooses the convolution's algorithm") {
  const Tensor weights = randomTensor(DType::Int8, {16, 3, 3, 16}, 1);
  const KernelOperand operands[] = {{{DType::Int8, {1, 8, 8, 16}}}, {weights.type(), &weights}};
  const auto rowStepOf = [&](Algorithm algorithm, bool winograd = true) {
    WeightStore store;
    return makeKernel(Q8<ConvOp>{}, operands, {bestIsa(), winograd}, store, {algorithm})
        ->traits()
        .rowStep;
  };
  CHECK(rowStepOf(Algorithm::Direct) == 1);
  CHECK(rowStepOf(Algorithm::Winograd2) == 2);
  CHECK(rowStepOf(Algorithm::Winograd4) == 4);
  CHECK(rowStepOf(Algorithm::Winograd4, false) == 1);
}

TEST_CASE("tactics survive as text, and nothing else parses") {
  CHECK(tuning::parseTactic("default") == Tactic());
  for (const Tactic& tactic : kTactics)
    CHECK(tuning::parseTactic(tuning::toText(tactic)) == tactic);
  for (const char* text : {"", "rows=265", "rows=0", "rows=-6", "rows=6x", "panels=5",
                           "panels=", "algorithm=fft", "split", "depth=3", "rows=6 "}) {
    CAPTURE(text);
    CHECK_FALSE(tuning::parseTactic(text).has_value());
  }
}

}  // namespace
}  // namespace q8c::testing
