#include "runtime/execution/executor.h"
#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

using Element = std::function<double(double a, double b)>;

struct Arithmetic {
  Op op;
  DType dtype;
  Element element;

  [[nodiscard]] Tensor expected(const Tensor& a, const Tensor& b) const {
    return tabulate(op, {a, b}, [&](const Dims& i) { return element(at(a, i), at(b, i)); });
  }
};

double applied(BinaryFn fn, double a, double b) {
  return fn == BinaryFn::Add ? a + b : fn == BinaryFn::Sub ? a - b : a * b;
}

/// Float, int8 and quantized forms. Scales are powers of two, so the reference is exact.
std::vector<Arithmetic> formsOf(BinaryFn fn) {
  const auto plain = [fn](double a, double b) { return applied(fn, a, b); };
  const auto wrapping = [fn](double a, double b) {
    return static_cast<int8_t>(static_cast<int>(applied(fn, a, b)));
  };
  std::vector<Arithmetic> forms = {{BinaryOp{fn}, DType::Float32, plain},
                                   {BinaryOp{fn}, DType::Int8, wrapping}};
  for (const DType result : {DType::Int8, DType::Float32}) {
    const Q8Params q{.aScale = 0.5F,
                     .aZeroPoint = -11,
                     .bScales = {0.25F},
                     .bZeroPoint = 9,
                     .dtype = result,
                     .scale = fn == BinaryFn::Mul ? 16.0F : 1.0F,
                     .zeroPoint = 3};
    const auto quantized = [fn, q](double a, double b) {
      return requantize(1, applied(fn, (a + 11) * 0.5, (b - 9) * 0.25), 0, q);
    };
    forms.push_back({Q8<BinaryOp>{{fn}, q}, DType::Int8, quantized});
  }
  return forms;
}

TEST_CASE("either operand broadcasts, or both") {
  const std::pair<Dims, Dims> shapes[] = {{{}, {}},
                                          {{}, {3, 5}},
                                          {{1, 60, 512}, {1, 1, 512}},
                                          {{1, 60, 33}, {1, 1, 33}},
                                          {{2500}, {1}},
                                          {{700, 3}, {3}},
                                          {{4, 1, 5, 1}, {3, 1, 2}},
                                          {{3, 1}, {3, 1500}},
                                          {{5, 90, 7}, {5, 1, 7}},
                                          {{37, 1, 1}, {37, 33, 31}}};
  for (const Arithmetic& form : formsOf(GENERATE(BinaryFn::Add, BinaryFn::Sub, BinaryFn::Mul))) {
    for (const auto& [aDims, bDims] : shapes) {
      const Tensor a = randomTensor(form.dtype, aDims, 1);
      const Tensor b = randomTensor(form.dtype, bDims, 2);
      checkKernel(form.op, {a, b}, form.expected(a, b));
      checkKernel(form.op, {b, a}, form.expected(b, a));
    }
  }
}

/// Combines an input with another, a constant row and a constant of rank 0, on either side.
Listing listingOf(const Arithmetic& form) {
  Listing listing;
  for (const char* name : {"i", "j", "k", "l"}) listing.symbols.push_back({name, 1, 4096, 2});
  const auto size = [&](size_t symbol) { return Size(listing.symbols[symbol]); };
  listing.inputs = {{"a", {form.dtype, {size(0), size(1), 5}}},
                    {"b", {form.dtype, {size(2), size(3)}}}};
  listing.constants = {randomTensor(form.dtype, {5}, 1), randomTensor(form.dtype, {}, 2)};
  for (const ValueId other : {1, 2, 3}) {
    listing.steps.push_back({fmt::format("left{}", other), form.op, {0, other}});
    listing.steps.push_back({fmt::format("right{}", other), form.op, {other, 0}});
  }
  auto result = static_cast<ValueId>(listing.firstResult());
  for (const Listing::Step& step : listing.steps) listing.outputs.push_back({step.name, result++});
  return listing;
}

TEST_CASE("a resize may change which operand broadcasts") {
  const std::pair<Dims, Dims> calls[] = {{{2, 7, 5}, {7, 5}},     {{2, 7, 5}, {1, 5}},
                                         {{3, 1, 5}, {300, 1}},   {{1, 1, 5}, {1, 1}},
                                         {{9, 801, 5}, {801, 1}}, {{2, 7, 5}, {7, 5}}};
  const int threads = GENERATE(1, 3);
  for (const Arithmetic& form : formsOf(GENERATE(BinaryFn::Add, BinaryFn::Sub, BinaryFn::Mul))) {
    const Listing listing = listingOf(form);
    for (const Isa isa : availableIsas()) {
      Executor session(must(Executable::create(listing, {isa})), threads);
      unsigned seed = 2;
      for (const auto& [aDims, bDims] : calls) {
        INFO(form.op.name() << " " << nameOf(isa) << aDims.str() << bDims.str());
        const Tensors values = {randomTensor(form.dtype, aDims, ++seed),
                                randomTensor(form.dtype, bDims, ++seed), listing.constants[0],
                                listing.constants[1]};
        const auto outputs = must(session.run(std::vector<TensorView>{values[0], values[1]}));
        for (size_t i = 0; i < listing.steps.size(); ++i) {
          const std::vector<ValueId>& operands = listing.steps[i].operands;
          checkClose(outputs[i], form.expected(values[operands[0]], values[operands[1]]), 0);
        }
      }
    }
  }
}

}  // namespace
}  // namespace q8c::testing
