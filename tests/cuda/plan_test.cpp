#include "runtime/cuda/plan.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "runtime/cuda/grid.h"
#include "tests/cuda/host_queue.h"
#include "tests/cuda/problem.h"
#include "tests/support/testing.h"

namespace q8c::cuda::detail {
namespace {

using namespace testing;

Status runOn(HostQueue& queue, const Arguments& arguments, bool isPacked) {
  const auto& [a, b, scales, result] = arguments;
  const Scales* scalesOrNull = scales ? &*scales : nullptr;
  Q8C_TRY(q8c::detail::checkMatmul(a, b, false, scalesOrNull, result));
  queue.admit(a);
  queue.admit(result);
  if (!isPacked) {
    queue.admit(b);
    return multiply(queue, a, b.transposed(), scalesOrNull, result);
  }
  const Int8Matrices packed =
      Q8C_TRY(packTransposed(queue, b, [&](int64_t bytes) { return queue.allocate(bytes); }));
  queue.steps.clear();
  return multiply(queue, a, packed, scalesOrNull, result);
}

/// Checks the answer, and gives the steps that led to it.
std::string solve(const Case& c, HostQueue&& queue = {}) {
  INFO(describe(c));
  Problem problem(c);
  must(runOn(queue, problem.argumentsAt(problem.memory().data()), c.isPacked));
  REQUIRE(problem.isSolved());
  return queue.steps;
}

TEST_CASE("plans are exact for any sizes, strides, batches and scales") {
  for (const Case& c : mixedCases(6000)) solve(c);
}

TEST_CASE("plans are exact at the limits of depth, grids and GEMMs") {
  for (const Case& c : extremeCases()) solve(c);
}

TEST_CASE("aligned operands take one GEMM and nothing else") {
  CHECK(solve({7, 32, 12}) == "G");
  CHECK(solve({1, 16, 4}) == "G");
  CHECK(solve({7, 32, 12, 3, 3}) == "G");
  CHECK(solve({7, 32, 12, 1, 3}) == "G");
  CHECK(solve({7, 32, 12, 3, 3, Layout::OneMatrix}) == "G");
  CHECK(solve({7, 32, 12, 3, 3, Layout::Interleaved, Layout::Columns, Layout::Interleaved}) == "G");
  CHECK(solve({7, 32, 12, 3, 3, Layout::RowsWithGaps, Layout::ColumnsWithGaps,
               Layout::RowsWithGaps}) == "G");
  CHECK(solve({.rows = 8, .depth = 32, .columns = 7, .result = Layout::Columns}) == "G");
  CHECK(solve({8, 32, 1}) == "G");
}

TEST_CASE("only what cuBLASLt cannot take is copied") {
  CHECK(solve({.rows = 7, .depth = 32, .columns = 12, .scaling = Scaling::EachRow}) == "GF");
  CHECK(solve({.rows = 7, .depth = 32, .columns = 12, .a = Layout::OddStart}) == "APG");
  CHECK(solve({.rows = 7, .depth = 32, .columns = 12, .b = Layout::Rows}) == "APG");
  CHECK(solve({.rows = 7, .depth = 32, .columns = 12, .result = Layout::OddRows}) == "AGF");
  CHECK(solve({7, 31, 12}) == "APAPG");
  CHECK(solve({7, 32, 11}) == "AAPGF");
  CHECK(solve({7, 0, 12}) == "F");
  CHECK(solve({0, 32, 12}).empty());
}

TEST_CASE("a packed operand is never copied again") {
  CHECK(solve({.rows = 7, .depth = 32, .columns = 12, .b = Layout::Reversed, .isPacked = true}) ==
        "G");
  CHECK(solve({.rows = 7, .depth = 31, .columns = 12, .isPacked = true}) == "APG");
  CHECK(solve({.rows = 7, .depth = 32, .columns = 11, .isPacked = true}) == "AGF");
}

TEST_CASE("what cuBLASLt refuses comes back in smaller parts") {
  const auto solveWithoutBatches = [](const Case& c) {
    HostQueue queue;
    queue.offers = [](const GemmShape& shape) { return shape.batches == 1 && shape.rows <= 65536; };
    return solve(c, std::move(queue));
  };
  CHECK(solveWithoutBatches({7, 32, 12, 3, 3}) == "GGG");
  CHECK(solveWithoutBatches({65537, 16, 4}) == "GG");
  // Batches that share b are one tall matrix anyway.
  CHECK(solveWithoutBatches({7, 32, 12, 3, 1}) == "G");
  for (const Case& c : mixedCases(300)) solveWithoutBatches(c);
}

TEST_CASE("a GEMM that cuBLASLt refuses outright is an error") {
  Problem problem({7, 32, 12, 3, 3});
  HostQueue queue;
  queue.offers = [](const GemmShape&) { return false; };
  checkFails(runOn(queue, problem.argumentsAt(problem.memory().data()), false),
             "no int8 algorithm for [7, 32] by [32, 12]");
}

TEST_CASE("offsets may exceed 32 bits") {
  // Only the pages that are touched take memory.
  constexpr int64_t kPart = int64_t{1} << 33;
  constexpr int64_t kRows = 20;
  constexpr int64_t kDepth = 16;
  void* memory = mmap(nullptr, 3 * kPart, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  auto* a = static_cast<int8_t*>(memory);
  int8_t* b = a + kPart;
  auto* result = reinterpret_cast<int32_t*>(b + kPart);

  // The first goes to GEMMs as it is, and the second through both kernels.
  const int64_t stride = (int64_t{1} << 28) + GENERATE(0, 4);
  for (int64_t i = 0; i < kRows; ++i) {
    std::fill_n(a + i * stride, kDepth, i + 1);
    std::fill_n(b + i * stride, kDepth, -i - 2);
  }
  HostQueue queue;
  must(runOn(queue,
             {{a, kRows, kDepth, stride},
              {b, kDepth, kRows, 1, stride},
              {},
              {result, kRows, kRows, stride / 4}},
             false));
  CHECK(queue.steps == (stride % 16 == 0 ? std::string(15, 'G') : "AAPAPGF"));
  for (int64_t i = 0; i < kRows; ++i) {
    for (int64_t j = 0; j < kRows; ++j)
      REQUIRE(result[i * stride / 4 + j] == kDepth * (i + 1) * (-j - 2));
  }
  munmap(memory, 3 * kPart);
}

TEST_CASE("a grid stays within CUDA's limits for any extent") {
  constexpr int64_t kHuge = int64_t{1} << 48;
  for (const Xyz extent : {Xyz{kHuge, 1, 1}, Xyz{1, kHuge, 1}, Xyz{1, 1, kHuge}}) {
    const auto [blocks, block] = gridFor(extent);
    CHECK(std::max({blocks.x, blocks.y, blocks.z}) == 65535);
    CHECK(std::min({blocks.x, blocks.y, blocks.z}) == 1);
    CHECK(block.x * block.y * block.z == 256);
  }
}

TEST_CASE("a small grid visits every element once") {
  struct Counting {
    Index sizes;
    bool runsDown;
    std::vector<int>* visits;
    void operator()(Index at) const { ++visits->at(offsetOf(at, {35, 7, 1})); }
  };
  std::vector<int> visits(105);
  const Counting work{{3, 5, 7}, GENERATE(false, true), &visits};
  for (int thread = 0; thread < 8; ++thread)
    runThread(work, {thread % 2, thread / 2 % 2, thread / 4}, {2, 2, 2});
  CHECK(visits == std::vector(105, 1));
}

TEST_CASE("scaling rounds once, and bounds the product of the scales") {
  const auto scaled = [](int32_t sum, float row, float column, float bias) {
    int32_t word = 0;
    Finishing{{1, 1, 1}, false, &sum, {}, &word, {}, &row, {}, &column, &bias}({0, 0, 0});
    return std::bit_cast<float>(word);
  };
  // 4097 * 4097 is odd and above 2^24.
  CHECK(scaled(4097, 4097, 1, -16785408.0F) == 1);
  CHECK(scaled(0, 1e30F, 1e30F, 5) == 5);
  CHECK(scaled(-1, 1e30F, 1e30F, 0) == -FLT_MAX);
  CHECK(std::isnan(scaled(1, NAN, 1, 0)));
}

}  // namespace
}  // namespace q8c::cuda::detail
