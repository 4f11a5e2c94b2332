#include "runtime/execution/executor.h"

#include <atomic>
#include <random>

#include "support/arena_planner.h"
#include "support/memory.h"
#include "tests/support/allocations.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

/// relu(x W + y) flattened, for any number of rows; y may be one row.
Listing smallListing() {
  const Symbol n{"n", 1, 4096, 2};
  const Symbol m{"m", 1, 4096, 2};
  return {.symbols = {n, m},
          .inputs = {{"x", {DType::Float32, {Size(n), 2}}}, {"y", {DType::Float32, {Size(m), 2}}}},
          .constants = {Tensor::fromValues<float>({2, 2}, {1, 2, 3, 4})},
          .steps = {{"product", MatmulOp{}, {0, 2}},
                    {"sum", BinaryOp{BinaryFn::Add}, {3, 1}},
                    {"flat", ReshapeOp{{max(Size(n), Size(m)) * 2}}, {4}},
                    {"relu", ClampOp{.min = 0}, {5}},
                    {"twice", BinaryOp{BinaryFn::Add}, {6, 6}}},
          .outputs = {{"flat", 5}, {"twice", 7}, {"x", 0}}};
}

}  // namespace

TEST_CASE("a session replans for new sizes and checks them") {
  Executor session(must(Executable::create(smallListing())));
  const Tensor x = Tensor::fromValues<float>({3, 2}, {1, 0, 0, 1, -1, -1});
  const Tensor y = Tensor::fromValues<float>({3, 2}, {1, 1, 2, 2, 3, 3});

  auto outputs = must(session.run(std::vector<TensorView>{x, y}));
  CHECK(valuesOf(outputs[0]) == std::vector<double>{2, 3, 5, 6, -1, -3});
  CHECK(valuesOf(outputs[1]) == std::vector<double>{4, 6, 10, 12, 0, 0});
  CHECK(valuesOf(outputs[2]) == valuesOf(x));

  checkFails(session.run(std::vector<TensorView>{x, y.rows(0, 2)}), "node 'sum'");

  outputs = must(session.run(std::vector<TensorView>{x, y.rows(2, 1)}));
  CHECK(valuesOf(outputs[0]) == std::vector<double>{4, 5, 6, 7, -1, -3});
}

TEST_CASE("a steady run allocates nothing") {
  Executor session(must(Executable::create(smallListing())), 2);
  const Tensor x = randomTensor(DType::Float32, {4096, 2}, 1);
  const std::vector<TensorView> inputs{x, x};
  must(session.run(inputs));
  const size_t before = allocationCount();
  const bool ok = session.run(inputs).ok();
  const size_t after = allocationCount();
  CHECK(ok);
  CHECK(after == before);
}

TEST_CASE("recent sizes keep their plans, and older ones get new plans with the same results") {
  Executor session(must(Executable::create(smallListing())));
  const Tensor x = randomTensor(DType::Float32, {100, 2}, 1);
  const auto firstOutput = [&](int64_t rows) {
    return valuesOf(must(session.run(std::vector<TensorView>{x.rows(0, rows), x.rows(0, 1)}))[0]);
  };
  const std::vector<double> small = firstOutput(2);
  // The arena grows under the first plan.
  const std::vector<double> large = firstOutput(100);
  const std::vector<TensorView> few{x.rows(0, 2), x.rows(0, 1)};
  const std::vector<TensorView> many{x, x.rows(0, 1)};
  const size_t before = allocationCount();
  const bool ok = session.run(few).ok() && session.run(many).ok() && session.run(few).ok();
  const size_t after = allocationCount();
  CHECK(ok);
  CHECK(after == before);
  CHECK(firstOutput(2) == small);
  for (int64_t rows = 3; rows < 60; ++rows) firstOutput(rows);
  CHECK(firstOutput(100) == large);
}

TEST_CASE("each session keeps its own state, through resizes and failed calls") {
  const Symbol n{"n", 1, 9, 1};
  const std::shared_ptr<const Executable> program =
      must(Executable::create({.symbols = {n},
                               .inputs = {{"x", {DType::Int64, {Size(n)}}}},
                               .constants = {Tensor::fromValues<int64_t>({1}, {60})},
                               .steps = {{"sum", ReduceOp{ReduceFn::Sum, {0}}, {0}},
                                         {"next", BinaryOp{BinaryFn::FloorDiv}, {1, 2}}},
                               .outputs = {{"before", 1}},
                               .states = {{1, 3}}}));
  const auto divide = [](Executor& session, const Ints& parts) {
    const Tensor x = Tensor::fromValues({std::ssize(parts)}, parts);
    const auto outputs = session.run(std::vector<TensorView>{x});
    return outputs.ok() ? outputs->front().valueAt(0) : -1;
  };
  Executor first(program);
  Executor second(program);
  CHECK(divide(first, {2}) == 60);
  CHECK(divide(first, {1, 2}) == 30);
  CHECK(divide(first, {0}) == -1);
  CHECK(divide(first, {1}) == 10);
  CHECK(divide(second, {1}) == 60);
}

TEST_CASE("a listing is checked before it runs") {
  Listing listing = smallListing();
  SECTION("forward reference") {
    listing.steps[0].operands[0] = 3;
    checkFails(Executable::create(listing), "not defined before it");
  }
  SECTION("wrong shape") {
    listing.constants[0] = Tensor::filled(DType::Float32, {3, 2}, 1);
    checkFails(Executable::create(listing), "node 'product': matmul: the inner sizes differ");
  }
}

TEST_CASE("the arena never overlaps live buffers, and reuses dead ones") {
  std::mt19937 bits(3);
  std::vector<Lifetime> buffers;
  size_t total = 0;
  for (size_t step = 0; step < 300; ++step) {
    buffers.push_back({bits() % 5000, step, step + bits() % 6});
    total += buffers.back().bytes;
  }
  const ArenaPlan plan = planArena(buffers);
  for (size_t a = 0; a < buffers.size(); ++a) {
    REQUIRE(plan.offsets[a] % kAlignment == 0);
    REQUIRE(plan.offsets[a] + buffers[a].bytes <= plan.bytes);
    for (size_t b = a + 1; b < buffers.size() && buffers[b].first <= buffers[a].last; ++b) {
      REQUIRE((plan.offsets[a] + buffers[a].bytes <= plan.offsets[b] ||
               plan.offsets[b] + buffers[b].bytes <= plan.offsets[a]));
    }
  }
  CHECK(plan.bytes < total / 20);
}

TEST_CASE("a pool runs every task once, loop after loop") {
  ThreadPool pool(3);
  std::vector<int> runs(64);
  std::atomic<int> badThreads = 0;
  for (int loop = 0; loop < 500; ++loop) {
    // Now and then the workers get time to fall asleep.
    if (loop % 100 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(2));
    pool.forEach(std::ssize(runs), [&](int64_t task, int thread) {
      ++runs[task];
      if (thread < 0 || thread >= pool.threads()) ++badThreads;
    });
  }
  CHECK(runs == std::vector<int>(64, 500));
  CHECK(badThreads == 0);
}

TEST_CASE("a pool's workers take over the tasks of a thread that is held up") {
  ThreadPool pool(2);
  constexpr int kTasks = 10;
  std::atomic<int> finished = 0;
  pool.forEach(kTasks, [&](int64_t task, int /*thread*/) {
    while (task == 0 && finished < kTasks - 1) std::this_thread::yield();
    ++finished;
  });
  CHECK(finished == kTasks);
}

TEST_CASE("a weight is packed once, whichever steps and methods read it") {
  const Tensor weight = randomTensor(DType::Float32, {64, 64}, 1);
  const auto allocationsToLoad = [&](bool shares) {
    std::vector<Listing> methods;
    for (const char* name : {"first", "second"}) {
      methods.push_back({.symbols = {},
                         .inputs = {{"x", {DType::Float32, {1, 64}}}},
                         .constants = {shares ? weight : Tensor::copyOf(weight)},
                         .steps = {{"a", MatmulOp{}, {0, 1}}, {"b", MatmulOp{}, {2, 1}}},
                         .outputs = {{"y", 3}},
                         .name = name});
    }
    const size_t before = allocatedBytes();
    const Executable::Methods loaded = must(Executable::createAll(std::move(methods)));
    return allocatedBytes() - before;
  };
  allocationsToLoad(true);
  CHECK(allocationsToLoad(true) < 2 * weight.bytes());
  CHECK(allocationsToLoad(false) >= 2 * weight.bytes());
}
