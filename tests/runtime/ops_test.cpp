#include "q8c/runtime/ops/op.h"
#include "tests/support/testing.h"

using namespace q8c;
using namespace q8c::testing;

namespace {

const Size kN(Symbol{"n", 1, kUnbounded, 9});

TensorType floats(Shape shape) { return {DType::Float32, std::move(shape)}; }

Result<TensorType> infer(const Op& op, const std::vector<TensorType>& operands) {
  return op.infer(operands);
}

}  // namespace

TEST_CASE("every op is rebuilt from its name and attributes") {
  for (const std::string& name : Op::allNames()) {
    const Op blank = must(Op::create(name));
    CHECK(blank.name() == name);
    CHECK(must(Op::create(name, blank.attributes())) == blank);
  }
  const Op conv = Q8<ConvOp>{{.sliding = {.stride = {2, 1}}, .groups = 4}, {.aScale = 0.5F}};
  CHECK(must(Op::create("q8.conv", conv.nonDefaultAttributes())) == conv);
  CHECK_FALSE(must(Op::create("q8.conv")) == conv);
}

TEST_CASE("bad attributes are explained") {
  checkFails(Op::create("frobnicate"), "there is no op 'frobnicate'");
  checkFails(Op::create("clamp", {{{"low", 1.0F}}}), "the op has [min, max]");
  checkFails(Op::create("unary", {{{"fn", std::string("relu")}}}), "must be one of abs, neg");
}

TEST_CASE("inference follows symbolic sizes") {
  const ConvOp strided{.sliding = {.stride = {2, 2}, .padding = {1, 1, 1, 1}}};
  const ConvOp shortcut{.sliding = {.stride = {2, 2}}};
  const TensorType image = floats({1, kN, 8, 3});
  CHECK(must(infer(strided, {image, floats({5, 3, 3, 3})})) ==
        must(infer(shortcut, {image, floats({5, 1, 1, 3})})));
  CHECK(must(infer(MatmulOp{true}, {floats({kN, 1, 4, 6}), floats({3, 5, 6})})).str() ==
        "float32[n, 3, 4, 5]");
  CHECK(must(infer(BinaryOp{}, {floats({kN, 1}), floats({7})})).str() == "float32[n, 7]");
  CHECK(must(infer(ConcatOp{0}, {floats({kN}), floats({kN + 1})})).str() == "float32[2*n + 1]");
}

TEST_CASE("a ceil-mode window must start inside the image") {
  const auto height = [](int64_t size, int64_t kernel, int64_t stride, int64_t padding) {
    const PoolWindow window{
        {kernel, 1}, {.stride = {stride, 1}, .padding = {padding, 0, padding, 0}}, true};
    return must(infer(MaxPoolOp{window}, {floats({1, size, 1, 1})})).shape[1].value();
  };
  CHECK(height(6, 3, 2, 1) == 4);
  CHECK(height(5, 2, 2, 1) == 3);
}

TEST_CASE("inference rejects what a kernel could not run") {
  checkFails(infer(BinaryOp{}, {floats({2, 3}), floats({4})}), "do not broadcast");
  checkFails(infer(BinaryOp{}, {floats({2})}), "cannot take 1 operands");
  checkFails(infer(ConvOp{}, {floats({1, 2, 2, 3}), floats({4, 3, 3, 3})}), "does not fit");
  checkFails(infer(ConvOp{.groups = 0}, {floats({1, 4, 4, 3}), floats({4, 3, 3, 3})}), "groups");
  checkFails(infer(SliceOp{0, 2, 3, 2}, {floats({6})}), "do not lie within");
  checkFails(infer(PermuteOp{{0, 0}}, {floats({2, 2})}), "named twice");
  checkFails(infer(ReshapeOp{{5}}, {floats({2, 2})}), "cannot take the shape");
  checkFails(infer(ExpandOp{{1}}, {floats({3})}), "does not expand");
  checkFails(infer(ExpandOp{{1 << 30, 1 << 30}}, {floats({1})}), "2^40");
  checkFails(infer(QuantizeOp{.scale = 0}, {floats({3})}), "a scale cannot be 0");
}
