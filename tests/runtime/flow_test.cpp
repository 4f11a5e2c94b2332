#include <stdexcept>

#include "runtime/execution/executor.h"
#include "tests/support/allocations.h"
#include "tests/support/listing_builder.h"

namespace q8c::testing {
namespace {

using Value = ListingBuilder::Value;
using Inputs = std::vector<TensorView>;
constexpr BinaryOp kAdd{BinaryFn::Add};

Tensor integer(int64_t value) { return Tensor::fromValues({}, Ints{value}); }

/// Fibonacci's numbers below a limit, with carries that trade places.
Listing fibonacci() {
  ListingBuilder b;
  const Value limit = b.input({DType::Int64, {}});
  const Value one = b.constant(integer(1));
  const Value loop = b(LoopOp{}, {});
  const Value holds = b(CarryOp{true}, {b(CompareOp{CompareFn::NotEqual}, {one, limit}), loop});
  const Value older = b(CarryOp{}, {one, loop});
  const Value newer = b(CarryOp{}, {one, loop});
  const Value sum = b(kAdd, {older, newer});
  b(NextOp{}, {b(CompareOp{CompareFn::NotEqual}, {sum, limit}), holds});
  return b.finish({b(NextOp{}, {newer, older}), b(NextOp{}, {sum, newer})});
}

/// The positive elements of x. A state counts them, and the call fails if there are five.
Listing positives() {
  ListingBuilder b;
  const Size found = b.symbol({"found", 0, 4, 2, true});
  const Value x = b.input({kFloat, {5}});
  const Value total = b.constant(integer(0));
  const Value mask = b(CompareOp{CompareFn::Less}, {b.scalar(0), x});
  const Value count =
      b(ReshapeOp{}, {b(ReduceOp{ReduceFn::Sum, {0}}, {b(CastOp{DType::Int64}, {mask})})});
  const Value next = b(kAdd, {total, count});
  b(SizeOp{found}, {count});
  Listing listing = b.finish({b(GatherOp{}, {x, b(NonzeroOp{found}, {mask})}), next});
  listing.states.push_back({1, listing.outputs[1].value});
  return listing;
}

TEST_CASE("a loop runs while its condition holds, and then allocates nothing") {
  Executor session(must(Executable::create(fibonacci())));
  CHECK(valuesOf(must(session.run(Inputs{integer(1)}))[1]) == std::vector<double>{1});
  const Tensor limit = integer(55);
  const Inputs inputs{limit};
  CHECK(valuesOf(must(session.run(inputs))[0]) == std::vector<double>{34});
  const size_t before = allocationCount();
  const bool ok = session.run(inputs).ok();
  const size_t after = allocationCount();
  CHECK(ok);
  CHECK(after == before);
}

TEST_CASE("a watcher can end a loop that never would") {
  Executor session(must(Executable::create(fibonacci())));
  int stages = 0;
  const auto interrupt = [&](std::span<const size_t> /*steps*/) {
    if (++stages == 1000) throw std::runtime_error("interrupted");
  };
  CHECK_THROWS_AS(session.profile(Inputs{integer(4)}, interrupt), std::runtime_error);
  CHECK(valuesOf(must(session.run(Inputs{integer(8)}))[0]) == std::vector<double>{5});
}

TEST_CASE("outputs vary in size, and a call that fails leaves the state as it was") {
  Executor session(must(Executable::create(positives())));
  const Tensor three = Tensor::fromValues<float>({5}, {1, -2, 3, 0, 5});
  CHECK(valuesOf(must(session.run(Inputs{three}))[0]) == std::vector<double>{1, 3, 5});
  CHECK(must(session.run(Inputs{Tensor::filled(kFloat, {5}, 0)}))[0].dims == Dims{0});
  checkFails(session.run(Inputs{Tensor::filled(kFloat, {5}, 1)}),
             "a size of 5, which must be 0 to 4");
  checkFails(session.outputsFor(Inputs{three}), "depends on the data");

  Floats small(2);
  Floats large(4);
  Ints total(1);
  checkFails(session.runInto(Inputs{three}, std::array<Buffer, 2>{small, total}),
             "float32[3] takes 12 bytes, but it has 8");
  CHECK(must(session.runInto(Inputs{three}, std::array<Buffer, 2>{large, total}))[0].dims ==
        Dims{3});
  CHECK(large == Floats{1, 3, 5, 0});
  CHECK(total[0] == 6);
}

TEST_CASE("a scatter into what a loop carries leaves its first value alone") {
  ListingBuilder b;
  const Value first = b.input({DType::Int64, {b.symbol({"n", 1, 9, 2})}});
  const Value loop = b(LoopOp{first.type.shape[0]}, {});
  const Value carry = b(CarryOp{}, {first, loop});
  const Value old = b(GatherOp{}, {carry, loop});
  const Value last = b(NextOp{}, {b(ScatterOp{}, {carry, loop, b(kAdd, {old, loop})}), carry});
  Executor session(
      must(Executable::create(b.finish({last, b(StackOp{first.type.shape[0]}, {old, loop})}))));
  const Tensor x = Tensor::fromValues({3}, Ints{10, 20, 30});
  std::span<const TensorView> outputs = must(session.run(Inputs{x}));
  CHECK(valuesOf(outputs[1]) == valuesOf(x));
  // An output may be the next call's input.
  outputs = must(session.run(Inputs{outputs[0]}));
  CHECK(valuesOf(outputs[0]) == std::vector<double>{10, 22, 34});
  CHECK(valuesOf(outputs[1]) == std::vector<double>{10, 21, 32});
}

TEST_CASE("a program whose bodies make no sense is refused") {
  ListingBuilder b;
  const Value x = b.input({DType::Bool, {}});
  const Value loop = b(LoopOp{2}, {});
  const Value cond = b(CondOp{}, {x});
  const Value inner = b(EnterOp{}, {x, cond});
  const auto refuse = [&](const Value& output, std::string_view why) {
    checkFails(Executable::create(b.finish({output})), why);
  };
  SECTION("a value leaves") { refuse(inner, "is inside a body"); }
  SECTION("the bodies are swapped") {
    refuse(b(MergeOp{}, {x, inner, cond}), "from a body that it is not in");
  }
  SECTION("a carry stands still") {
    refuse(b(StackOp{2}, {b(CarryOp{}, {x, loop}), loop}), "has no loop.next");
  }
  SECTION("a stack is too short") { refuse(b(StackOp{1}, {x, loop}), "not the loop's"); }
  SECTION("a body reads its result") {
    const Value merged = b(MergeOp{}, {inner, x, cond});
    refuse(b(MergeOp{}, {b(EnterOp{}, {merged, cond}), x, cond}), "needs its own result");
  }
  SECTION("a size is never found") {
    refuse(b(ExpandOp{{b.symbol({"found", 0, 4, 2, true})}}, {x}), "no `size` before it");
  }
}

}  // namespace
}  // namespace q8c::testing
