#include "runtime/cuda/choice.h"

#include <array>
#include <set>

#include "tests/support/testing.h"

namespace q8c::cuda::detail {
namespace {

const Contest kContest{"GPU, cuBLASLt 1", "gemm", {"default", "broken", "fast"}};

constexpr auto kSecondsOf = [](size_t algorithm) {
  return std::array<double, 3>{2e-3, INFINITY, 1e-3}[algorithm];
};

TEST_CASE("the winner of a race serves that GPU from then on") {
  TuningCache cache;
  CHECK(choose(kContest, cache, {}) == 0);
  CHECK(cache.entriesOf(kContest.device).empty());

  CHECK(choose(kContest, cache, kSecondsOf) == 2);
  CHECK(cache.find(kContest.device, kContest.problem) == "fast");
  CHECK(choose(kContest, cache, {}) == 2);
  int runs = 0;
  CHECK(choose(kContest, cache, [&](size_t) { return ++runs; }) == 2);
  CHECK(runs == 0);

  CHECK(choose({kContest.device, kContest.problem, {"default", "fast"}}, cache, {}) == 1);
  CHECK(choose({"GPU, cuBLASLt 2", kContest.problem, kContest.algorithms}, cache, {}) == 0);
}

TEST_CASE("an entry that names no algorithm is dropped with a warning") {
  std::vector<std::string> warnings;
  TuningCache cache("", [&](const std::string& message) { warnings.push_back(message); });
  cache.record(kContest.device, kContest.problem, "gone");
  CHECK(choose(kContest, cache, {}) == 0);
  CHECK(choose(kContest, cache, {}) == 0);
  REQUIRE(warnings.size() == 1);
  testing::checkContains(warnings[0], "stale");

  cache.record(kContest.device, kContest.problem, "gone");
  CHECK(choose(kContest, cache, kSecondsOf) == 2);
}

TEST_CASE("a race in which nothing runs records nothing") {
  TuningCache cache;
  CHECK(choose(kContest, cache, [](size_t) { return INFINITY; }) == 0);
  CHECK(cache.entriesOf(kContest.device).empty());
}

TEST_CASE("every size and stride sets a problem apart") {
  GemmShape shape{};
  std::set<std::string> problems{problemOf(shape)};
  for (int64_t* field : {&shape.batches, &shape.rows, &shape.columns, &shape.depth, &shape.left.row,
                         &shape.left.batch, &shape.right.row, &shape.right.batch, &shape.sums.row,
                         &shape.sums.batch}) {
    *field = 16;
    CHECK(problems.insert(problemOf(shape)).second);
  }
}

}  // namespace
}  // namespace q8c::cuda::detail
