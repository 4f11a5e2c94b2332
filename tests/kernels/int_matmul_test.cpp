#include "q8c/runtime/int_matmul.h"

#include <cmath>
#include <random>
#include <thread>

#include "runtime/kernels/multiply_add.h"
#include "runtime/kernels/products/strided_matmul.h"
#include "runtime/platform/serial_pool.h"
#include "runtime/tuning/tactics.h"
#include "tests/kernels/runner.h"

namespace q8c::testing {
namespace {

enum class Layout { Rows, Columns, Padded, Spread, Reversed, BatchesInnermost, Repeated };

/// Matrices of random elements in a buffer that ends where they do.
template <class T>
struct Stored {
  Stored(int64_t batches, int64_t rows, int64_t columns, Layout layout = Layout::Rows)
      : view(Matrices<T>::batch(nullptr, batches, rows, columns)) {
    const auto setStrides = [&](int64_t batch, int64_t row, int64_t column) {
      view = {nullptr, rows, columns, row, column, batches, batch};
    };
    if (layout == Layout::Columns) setStrides(rows * columns, 1, rows);
    if (layout == Layout::Padded) setStrides(rows * (columns + 3) + 5, columns + 3, 1);
    if (layout == Layout::Spread) setStrides(rows * columns * 3, columns * 3, 3);
    if (layout == Layout::Reversed) setStrides(-rows * columns, -columns, -1);
    if (layout == Layout::BatchesInnermost) setStrides(1, columns * batches, batches);
    if (layout == Layout::Repeated) setStrides(0, 0, 1);
    if (batches * rows * columns == 0) return;
    const int64_t last = offsetOf(batches - 1, rows - 1, columns - 1);
    std::mt19937 bits(rows * 131 + columns);
    buffer.resize(std::abs(last) + 1);
    for (T& element : buffer) element = static_cast<T>(static_cast<int>(bits() % 256) - 128);
    view.data = buffer.data() - std::min<int64_t>(last, 0);
  }

  [[nodiscard]] int64_t offsetOf(int64_t batch, int64_t row, int64_t column) const {
    return (view.batches == 1 ? 0 : batch) * view.batchStride + row * view.rowStride +
           column * view.columnStride;
  }
  [[nodiscard]] T& at(int64_t batch, int64_t row, int64_t column) const {
    return view.data[offsetOf(batch, row, column)];
  }
  [[nodiscard]] Int8Matrices operand() const {
    return {view.data,         view.rows,    view.columns,    view.rowStride,
            view.columnStride, view.batches, view.batchStride};
  }

  Matrices<T> view;
  std::vector<T> buffer;
};

std::vector<float> someFloats(int64_t count, unsigned seed) {
  const Tensor values = randomTensor(DType::Float32, {count}, seed);
  return {values.values<float>().begin(), values.values<float>().end()};
}

struct Problem {
  Stored<int8_t> a;
  Stored<int8_t> b;
  Layout resultLayout = Layout::Rows;

  template <class T>
  [[nodiscard]] Stored<T> newResult() const {
    return {a.view.batches == 1 ? b.view.batches : a.view.batches, a.view.rows, b.view.columns,
            resultLayout};
  }

  /// What lies between the result's elements stays as it was.
  template <class T>
  [[nodiscard]] std::vector<T> expected(const Scales* scales) const {
    const Stored<T> result = newResult<T>();
    const auto termOf = [](std::span<const float> terms, int64_t index, float usual) {
      return terms.empty() ? usual : terms[index % terms.size()];
    };
    for (int64_t index = 0; index < result.view.batches * a.view.rows; ++index) {
      const int64_t batch = index / a.view.rows;
      const int64_t row = index % a.view.rows;
      for (int64_t column = 0; column < b.view.columns; ++column) {
        int64_t sum = 0;
        for (int64_t k = 0; k < b.view.rows; ++k)
          sum += int64_t{a.at(batch, row, k)} * b.at(batch, k, column);
        T& element = result.at(batch, row, column);
        element = static_cast<T>(sum);
        if (scales == nullptr) continue;
        element = kernels::multiplyAdd(
            element, termOf(scales->columns, column, 1) * termOf(scales->rows, index, 1),
            termOf(scales->bias, column, 0));
      }
    }
    return result.buffer;
  }

  /// Through the public functions on the best instruction set, and through their driver on all.
  template <class T>
  void check(const Scales* scales) const {
    const std::vector<T> wanted = expected<T>(scales);
    ThreadPool pool(3);
    const auto checkCall = [&](const auto& second, ThreadPool* threads) {
      const Stored<T> result = newResult<T>();
      if constexpr (std::is_integral_v<T>) {
        must(int_matmul(a.operand(), second, result.view, {threads}));
      } else {
        must(int_scaled_matmul(a.operand(), second, *scales, result.view, {threads}));
      }
      CHECK((result.buffer == wanted));
    };
    checkCall(b.operand(), nullptr);
    checkCall(must(PackedMatrices::pack(b.operand())), &pool);
    if (wanted.empty()) return;
    for (const KernelSet& set : kernelSets(true)) {
      for (const bool isPacked : {false, true}) {
        CAPTURE(set.name, isPacked);
        const Stored<T> result = newResult<T>();
        const Matrices<T>& m = result.view;
        kernels::StridedMatmul(b.operand(), *set.loops, isPacked)
            .run(
                {a.operand(),
                 {m.data, m.rows, m.columns, m.rowStride, m.columnStride, m.batches, m.batchStride},
                 scales,
                 isPacked ? serialPool() : pool},
                {});
        CHECK((result.buffer == wanted));
      }
    }
  }

  void check() const {
    check<int32_t>(nullptr);
    const std::vector<float> rows = someFloats(a.view.rows, 1);
    const std::vector<float> columns = someFloats(b.view.columns, 2);
    const std::vector<float> bias = someFloats(b.view.columns, 3);
    const Scales scales{rows, columns, bias};
    check<float>(&scales);
  }
};

TEST_CASE("int_matmul takes any sizes") {
  const auto [m, k, n] = GENERATE(table<int, int, int>({{1, 1, 1},
                                                        {0, 3, 2},
                                                        {3, 0, 18},
                                                        {2, 3, 0},
                                                        {1, 131, 300},
                                                        {7, 65, 1},
                                                        {13, 9, 17},
                                                        {33, 129, 65},
                                                        {270, 5, 19},
                                                        {17, 1030, 9}}));
  CAPTURE(m, k, n);
  Problem{{1, m, k}, {1, k, n}}.check();
}

TEST_CASE("int_matmul takes any strides") {
  const Layout layout = GENERATE(Layout::Columns, Layout::Padded, Layout::Spread, Layout::Reversed,
                                 Layout::BatchesInnermost, Layout::Repeated);
  CAPTURE(layout);
  const Layout ofResult = layout == Layout::Repeated ? Layout::Rows : layout;
  Problem{{2, 9, 70, layout}, {1, 70, 21}}.check();
  Problem{{1, 9, 70}, {2, 70, 37, layout}}.check();
  Problem{{2, 9, 11}, {1, 11, 270}, ofResult}.check();
  Problem{{3, 1, 6, layout}, {1, 6, 1, layout}, ofResult}.check();
  Problem{{3, 5, 1, layout}, {3, 1, 4, layout}, ofResult}.check();
}

TEST_CASE("int_matmul is exact at the greatest depth, and refuses a greater one") {
  Problem deepest{{1, 1, kMaxIntMatmulDepth}, {1, kMaxIntMatmulDepth, 2, Layout::Columns}};
  std::fill(deepest.a.buffer.begin(), deepest.a.buffer.end(), GENERATE(-128, 127));
  std::fill_n(deepest.b.buffer.begin(), kMaxIntMatmulDepth, -128);
  deepest.check();

  const Problem deeper{{1, 1, kMaxIntMatmulDepth + 1}, {1, kMaxIntMatmulDepth + 1, 1}};
  checkFails(int_matmul(deeper.a.operand(), deeper.b.operand(), deeper.newResult<int32_t>().view),
             "K is 131072");
  checkFails(PackedMatrices::pack(deeper.b.operand()), "could overflow int32");
  const TensorType types[] = {{DType::Int8, {1, 131072}}, {DType::Int8, {131072, 1}}};
  checkFails(IntMatmulOp().infer(types), "could overflow int32");
}

TEST_CASE(
    "int_scaled_matmul takes one scale, one for each row, or one for each row of each batch") {
  const Problem problem{{3, 5, 9}, {GENERATE(1, 3), 9, 4}};
  const std::vector<float> rows = someFloats(GENERATE(1, 5, 15), 1);
  const Scales scales{rows};
  problem.check<float>(&scales);
}

TEST_CASE("int_matmul explains what it refuses") {
  const Problem problem{{1, 4, 3}, {1, 3, 2}};
  const Int8Matrices a = problem.a.operand();
  const Int8Matrices b = problem.b.operand();
  int32_t sums[8] = {};
  float reals[8] = {};
  const float terms[3] = {};
  checkFails(int_matmul(a, a, {sums, 4, 2}), "cannot multiply [4, 3] by [4, 3]");
  checkFails(int_matmul({a.data, 4, 3, 3, 1, 2}, {b.data, 3, 2, 2, 1, 3}, {sums, 4, 2}),
             "[2, 4, 3] by [3, 3, 2]");
  checkFails(int_matmul(a, b, {sums, 2, 4}), "the result's shape, [2, 4]");
  checkFails(int_matmul({nullptr, 4, 3}, b, {sums, 4, 2}), "a is null");
  checkFails(int_matmul(a, {b.data, 3, -2}, {sums, 4, 2}), "b has a negative size");
  checkFails(int_matmul({a.data, 4, 3, INT64_MIN}, b, {sums, 4, 2}), "check its sizes and strides");
  checkFails(int_matmul(a, b, {sums, 4, 2, 1}), "make its elements overlap");
  checkFails(int_matmul({reinterpret_cast<int8_t*>(sums) + 5, 4, 3}, b, {sums, 4, 2}),
             "memory of a");
  checkFails(int_matmul(a, b, {sums, 4, 2}, {.tunes = true}), "needs a cache");
  checkFails(int_scaled_matmul(a, b, {terms}, {reals, 4, 2}), "3 row scales for 4 rows");
  checkFails(int_scaled_matmul(a, b, {{terms, 1}, terms}, {reals, 4, 2}), "3 column scales for 2");
  checkFails(int_scaled_matmul(a, b, {{terms, 1}, {}, terms}, {reals, 4, 2}), "3 biases for 2");
  checkFails(int_scaled_matmul(a, b, {{reals, 4}}, {reals, 4, 2}), "memory of the scales");
  const Isa foreign = isAvailable(Isa::Neon) ? Isa::Avx2 : Isa::Neon;
  checkFails(int_matmul(a, b, {sums, 4, 2}, {.isa = foreign}), "cannot run " + nameOf(foreign));
  checkFails(PackedMatrices::pack(b, foreign), "it runs scalar");
  CHECK(std::count(std::begin(sums), std::end(sums), 0) == 8);
}

TEST_CASE("threads share a packed operand, which needs nothing of the original") {
  Problem problem{{1, 20, 70}, {1, 70, 40}};
  const std::vector<int32_t> wanted = problem.expected<int32_t>(nullptr);
  const PackedMatrices packed = must(PackedMatrices::pack(problem.b.operand()));
  std::fill(problem.b.buffer.begin(), problem.b.buffer.end(), 0);
  const Stored<int32_t> results[] = {problem.newResult<int32_t>(), problem.newResult<int32_t>()};
  std::vector<std::thread> threads;
  for (const Stored<int32_t>& result : results)
    threads.emplace_back([&, view = result.view] {
      static_cast<void>(int_matmul(problem.a.operand(), packed, view));
    });
  for (std::thread& thread : threads) thread.join();
  for (const Stored<int32_t>& result : results) CHECK((result.buffer == wanted));
}

TEST_CASE("tuning records a shape once, and no entry changes its result") {
  const Problem problem{{1, 50, 66}, {1, 66, 70}};
  const std::vector<int32_t> wanted = problem.expected<int32_t>(nullptr);
  std::vector<std::string> warnings;
  TuningCache cache("", [&](const std::string& message) { warnings.push_back(message); });
  const auto checkCall = [&](bool tunes) {
    const Stored<int32_t> result = problem.newResult<int32_t>();
    must(int_matmul(problem.a.operand(), problem.b.operand(), result.view,
                    {.tuning = &cache, .tunes = tunes}));
    CHECK((result.buffer == wanted));
  };
  const std::string device = tuning::cpuDevice(bestIsa(), 1);
  checkCall(false);
  CHECK(cache.entriesOf(device).empty());
  checkCall(true);
  REQUIRE(cache.entriesOf(device).size() == 1);

  const std::string shape = cache.entriesOf(device).begin()->first;
  CHECK(shape == "int_matmul [1, 50, 66] rows by [1, 66, 70] rows to rows");
  for (const char* choice :
       {"panels=3 rows=5", "algorithm=vectors panels=1 rows=264 split=columns"}) {
    cache.record(device, shape, choice);
    checkCall(true);
    CHECK(cache.find(device, shape) == choice);
  }
  CHECK(warnings.empty());
  cache.record(device, shape, "rows=100000");
  checkCall(false);
  checkCall(false);
  REQUIRE(warnings.size() == 1);
  checkContains(warnings[0], "is stale");
}

}  // namespace
}  // namespace q8c::testing
