// Times int8 GEMM on one thread against its own inner loop on operands in the first cache.
// Prints Markdown.

#include <random>

#include "runtime/kernels/products/packing.h"
#include "runtime/kernels/products/weight_store.h"
#include "runtime/platform/serial_pool.h"
#include "runtime/tuning/peak.h"
#include "runtime/tuning/tactics.h"
#include "support/memory.h"

namespace q8c::kernels {
namespace {

constexpr int kRounds = 400;

struct GemmShape {
  int64_t rows;
  int64_t depth;
  int64_t columns;
};

Tensor randomLevels(const Dims& dims, int largest) {
  std::mt19937 bits(0);
  std::uniform_int_distribution<int> levels(-largest, largest);
  Tensor tensor(DType::Int8, dims);
  for (int8_t& level : tensor.mutableValues<int8_t>()) level = static_cast<int8_t>(levels(bits));
  return tensor;
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

void compare(Isa isa, const GemmShape& shape, int largestWeight) {
  const Tensor a = randomLevels({shape.rows, shape.depth}, INT8_MAX);
  const Tensor b = randomLevels({shape.columns, shape.depth}, largestWeight);
  const Op op = Q8<MatmulOp>{{.transposeB = true}, {.dtype = DType::Int8, .scale = 4000}};
  const KernelOperand operands[] = {{a.type()}, {b.type(), &b}};
  WeightStore store;
  const std::unique_ptr<Kernel> kernel = makeKernel(op, operands, {isa}, store);
  const Packing packing{DType::Int8, 1, shape.columns, 1, shape.depth, true};
  const Multiplier inner =
      PackedWeights(&b, packing, 0, {}, {operands, loopsFor(isa), store}).multiplier();

  const TensorView inputs[] = {a, b};
  Tensor result(DType::Int8, {shape.rows, shape.columns});
  const auto scratch = allocateAligned(kernel->scratchBytes(inputs, result.dims, 1));
  const KernelCall call{op, inputs, result.dims, result.mutableData(), scratch.get(), serialPool()};
  const int64_t macs = shape.rows * shape.depth * shape.columns;
  std::vector<double> rates;
  std::vector<double> peaks;
  std::vector<double> shares;
  // Taking turns keeps changes in the machine's load out of the shares.
  for (int round = 0; round < kRounds; ++round) {
    rates.push_back(static_cast<double>(macs) /
                    tuning::secondsOf([&] { static_cast<void>(kernel->run(call)); }) / 1e9);
    int64_t done = 0;
    const double seconds =
        tuning::secondsOf([&] { done = tuning::runInnerLoop(inner, loopsFor(isa), macs); });
    peaks.push_back(static_cast<double>(done) / seconds / 1e9);
    shares.push_back(rates.back() / peaks.back());
  }
  fmt::print("| {} | ±{} | {}×{}×{} | {:.0f} | {:.0f} | {:.0f}% |\n", nameOf(isa), largestWeight,
             shape.rows, shape.depth, shape.columns, median(rates), median(peaks),
             100 * median(shares));
}

void compareAll() {
  fmt::print(
      "| Kernels | Weights | Rows × depth × columns | GMAC/s | Inner loop | Share "
      "|\n|---|---|---|---|---|---|\n");
  // On AVX2, these weights allow lanes of 8, of 4, of 2, and none.
  const std::pair<Isa, int> cases[] = {{Isa::Avx512Vnni, 127}, {Isa::AvxVnni, 127},
                                       {Isa::Avx2, 16},        {Isa::Avx2, 32},
                                       {Isa::Avx2, 64},        {Isa::Avx2, 127}};
  for (const auto& [isa, largestWeight] : cases) {
    if (!isAvailable(isa)) continue;
    for (const GemmShape& shape : {GemmShape{512, 512, 512}, GemmShape{128, 768, 3072}})
      compare(isa, shape, largestWeight);
  }
}

}  // namespace
}  // namespace q8c::kernels

int main() { q8c::kernels::compareAll(); }
