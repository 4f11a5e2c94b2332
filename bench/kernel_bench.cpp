// Times int8 GEMM on one thread against its own inner loop on operands in the first cache.
// Prints Markdown.

#include <chrono>
#include <random>

#include "runtime/kernels/products/packing.h"
#include "runtime/kernels/products/weight_store.h"
#include "runtime/platform/serial_pool.h"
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

double secondsOf(FunctionRef<void()> run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

/// The loop that the weights get, on tiles whose depth passes over the same bytes many times.
class InnerLoop {
 public:
  InnerLoop(const Tensor& weights, const Request& request)
      : columns_(request.loops.products.panelsAtOnce * kPanelColumns),
        memory_(Tensor::filled(DType::Int8, {(kMaxPanelsAtOnce + 1) * kPanelBytes}, 1)) {
    const Packing packing{DType::Int8, 1, weights.dims[0], 1, weights.dims[1], true};
    multiplier_ = PackedWeights(&weights, packing, 0, true, request).multiplier();
  }

  /// Gives the number of multiplications, which is about `wanted`.
  [[nodiscard]] int64_t run(int64_t wanted) const {
    const std::byte* bytes = bytesOf(memory_);
    const std::vector<const std::byte*> rows(kRows, bytes + kMaxPanelsAtOnce * kPanelBytes);
    alignas(kAlignment) std::byte sums[kMaxPanelsAtOnce * kRows * kPanelLineBytes];
    const PanelProduct product{.rows = rows.data(),
                               .rowCount = kRows,
                               .runs = {.words = kWords},
                               .panel = bytes + kPanelLineBytes,
                               .columns = columns_,
                               .sums = sums,
                               .sumRowBytes = kPanelLineBytes,
                               .panelBytes = kPanelLineBytes,
                               .sumPanelBytes = kRows * kPanelLineBytes,
                               .fetch = reinterpret_cast<uintptr_t>(bytes)};
    const int64_t each = kRows * columns_ * kWords * kWordBytes / widthOf(multiplier_.operands);
    for (int64_t call = 0; call < wanted / each; ++call) multiplier_.loop(product);
    return wanted / each * each;
  }

 private:
  /// The panels overlap, so that a long depth still fits the cache.
  static constexpr int64_t kWords = 384;
  static constexpr int64_t kPanelBytes = (kWords + kMaxPanelsAtOnce) * kPanelLineBytes;
  static constexpr int64_t kRows = 12;

  int64_t columns_;
  Tensor memory_;
  Multiplier multiplier_{};
};

void compare(Isa isa, const GemmShape& shape, int largestWeight) {
  const Tensor a = randomLevels({shape.rows, shape.depth}, INT8_MAX);
  const Tensor b = randomLevels({shape.columns, shape.depth}, largestWeight);
  const Op op = Q8<MatmulOp>{{.transposeB = true}, {.dtype = DType::Int8, .scale = 4000}};
  const KernelOperand operands[] = {{a.type()}, {b.type(), &b}};
  WeightStore store;
  const std::unique_ptr<Kernel> kernel = makeKernel(op, operands, {isa}, store);
  const InnerLoop inner(b, {operands, loopsFor(isa), store});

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
                    secondsOf([&] { static_cast<void>(kernel->run(call)); }) / 1e9);
    int64_t done = 0;
    const double seconds = secondsOf([&] { done = inner.run(macs); });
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
  // On AVX2, these weights allow lanes of 4, lanes of 2, and neither.
  const std::pair<Isa, int> cases[] = {{Isa::Avx512Vnni, 127},
                                       {Isa::AvxVnni, 127},
                                       {Isa::Avx2, 32},
                                       {Isa::Avx2, 64},
                                       {Isa::Avx2, 127}};
  for (const auto& [isa, largestWeight] : cases) {
    if (!isAvailable(isa)) continue;
    for (const GemmShape& shape : {GemmShape{512, 512, 512}, GemmShape{128, 768, 3072}})
      compare(isa, shape, largestWeight);
  }
}

}  // namespace
}  // namespace q8c::kernels

int main() { q8c::kernels::compareAll(); }
