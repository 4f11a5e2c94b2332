#include "importers/aten/contraction.h"
#include "importers/aten/table.h"
#include "support/type_checks.h"

namespace q8c::importer {
namespace {

/// The product of two operands that must have these ranks.
Value rankedProduct(const Value& a, int rankOfA, const Value& b, int rankOfB,
                    const Value& term = {}) {
  Q8C_TRY(expectRank({a.dtype(), a.shape()}, rankOfA));
  Q8C_TRY(expectRank({b.dtype(), b.shape()}, rankOfB));
  if (rankOfA == 3) Q8C_TRY(expectSameSize(a.size(0), b.size(0), "the batch sizes"));
  return matmul(a, b, {}, term);
}

/// With a beta of 0, not even a NaN in self counts.
Value termOf(const Args& args) {
  return args["beta"].literal() == 0 ? Value() : scaled(args.self(), args["beta"]);
}

/// beta * self + alpha * product
Value addToSelf(const Args& args, const Value& product) {
  const Value term = termOf(args);
  const Value result = scaled(product, args["alpha"]);
  return term.isNone() ? result : add(result, term);
}

template <int RankOfA, int RankOfB>
Value lowerAddProduct(const Args& args) {
  if (args["alpha"].literal() == 1)
    return rankedProduct(args.at(1), RankOfA, args.at(2), RankOfB, termOf(args));
  return addToSelf(args, rankedProduct(args.at(1), RankOfA, args.at(2), RankOfB));
}

Value outer(const Value& a, const Value& b) { return mul(withAxesAfter(a, 1), b); }

Value lowerLinear(const Args& args) {
  if (args["weight"].rank() > 2) return makeError("the weight must have 1 or 2 axes");
  return linear(args.self(), args["weight"], args["bias"]);
}

/// The first operand may be unsigned, as torchao makes it when it exports on a CPU with VNNI.
Value lowerIntMm(const Args& args) {
  const Value& a = args.self();
  const auto timesB = [&](const Value& rows) { return emit(IntMatmulOp{}, {rows, args["mat2"]}); };
  if (a.dtype() != DType::Uint8) return timesB(a);
  constexpr int64_t kShift = INT8_MIN;
  const Value shifted = cast(add(cast(a, DType::Int32), kShift), DType::Int8);
  return sub(timesB(shifted), timesB(full(args.builder(), {1, a.size(-1)}, kShift, DType::Int8)));
}

Value lowerBilinear(const Args& args) {
  const Value product =
      einsum("...i,oij,...j->...o", {args["input1"], args["weight"], args["input2"]});
  return args.has("bias") ? add(product, args["bias"]) : product;
}

Value lowerTrilinear(const Args& args) {
  const int64_t rank = args.self().rank() + std::ssize(args.values("expand1"));
  const auto without = [&](const std::string& name) -> Result<Ints> {
    Ints labels = allAxes(rank);
    const Ints dropped = Q8C_TRY(axesOf(args.integers(name), rank));
    for (const int64_t axis : dropped) std::erase(labels, axis);
    return labels;
  };
  std::vector<Labelled> factors;
  for (size_t i = 0; i < 3; ++i) {
    auto axes = Q8C_TRY(without(fmt::format("expand{}", i + 1)));
    factors.push_back({args.at(i), std::move(axes)});
    Q8C_TRY(expectRank({DType::Float32, args.at(i).shape()},
                       static_cast<int>(factors[i].labels.size())));
  }
  return contract(std::move(factors), Q8C_TRY(without("sumdim")));
}

Value tensordot(const Value& a, const Value& b, const Ints& dimsOfA, const Ints& dimsOfB) {
  const Ints left = Q8C_TRY(axesOf(dimsOfA, a.rank()));
  const Ints right = Q8C_TRY(axesOf(dimsOfB, b.rank()));
  if (left.size() != right.size() || std::ssize(left) > std::min(a.rank(), b.rank())) {
    return makeError("both operands need the same number of dims");
  }
  Ints result = allAxes(a.rank() + b.rank());
  Ints labelsOfB(result.begin() + a.rank(), result.end());
  for (size_t i = 0; i < left.size(); ++i) {
    std::erase(result, left[i]);
    std::erase(result, std::exchange(labelsOfB[right[i]], left[i]));
  }
  return cast(contract({{a, allAxes(a.rank())}, {b, labelsOfB}}, result), a.dtype());
}

Value lowerInner(const Args& args) {
  const Value& a = args.self();
  const Value& b = args["other"];
  return a.rank() == 0 || b.rank() == 0 ? mul(a, b) : tensordot(a, b, {-1}, {-1});
}

Value lowerCross(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Value next = args.builder().constant(Tensor::fromValues({3}, Ints{1, 2, 0}));
  const auto term = [&](const Value& a, const Value& b) { return mul(a, gather(b, axis, next)); };
  const Value forward = term(args.self(), args["other"]);
  return gather(sub(forward, term(args["other"], args.self())), axis, next);
}

constexpr OpEntry kProductOps[] = {
    {"matmul(Tensor self, Tensor other) -> Tensor",
     +[](const Args& args) { return matmul(args.self(), args["other"]); }},
    {"mm(Tensor self, Tensor mat2) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 2, args["mat2"], 2); }},
    {"bmm(Tensor self, Tensor mat2) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 3, args["mat2"], 3); }},
    {"mv(Tensor self, Tensor vec) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 2, args["vec"], 1); }},
    {"dot(Tensor self, Tensor tensor) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 1, args["tensor"], 1); }},
    {"addmm(Tensor self, Tensor mat1, Tensor mat2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     lowerAddProduct<2, 2>},
    {"baddbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) "
     "-> Tensor",
     lowerAddProduct<3, 3>},
    {"linear(Tensor input, Tensor weight, Tensor? bias=None) -> Tensor", lowerLinear},
    {"addmv(Tensor self, Tensor mat, Tensor vec, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     lowerAddProduct<2, 1>},
    {"addbmm(Tensor self, Tensor batch1, Tensor batch2, *, Scalar beta=1, Scalar alpha=1) -> "
     "Tensor",
     +[](const Args& args) {
       return addToSelf(args, einsum("bik,bkj->ij", {args.at(1), args.at(2)}));
     }},
    {"addr(Tensor self, Tensor vec1, Tensor vec2, *, Scalar beta=1, Scalar alpha=1) -> Tensor",
     +[](const Args& args) { return addToSelf(args, outer(args.at(1), args.at(2))); }},
    {"outer(Tensor self, Tensor vec2) -> Tensor",
     +[](const Args& args) { return outer(args.at(0), args.at(1)); }},
    {"vdot(Tensor self, Tensor other) -> Tensor",
     +[](const Args& args) { return rankedProduct(args.self(), 1, args["other"], 1); }},
    {"_int_mm(Tensor self, Tensor mat2) -> Tensor", lowerIntMm},
    {"einsum(str equation, Tensor(a)[] tensors, *, int[]? path=None) -> Tensor",
     +[](const Args& args) { return einsum(args.text("equation"), args.values("tensors")); }},
    {"tensordot(Tensor self, Tensor other, int[] dims_self, int[] dims_other) -> Tensor",
     +[](const Args& args) {
       return tensordot(args.self(), args["other"], args.integers("dims_self"),
                        args.integers("dims_other"));
     }},
    {"inner(Tensor self, Tensor other) -> Tensor", lowerInner},
    {"bilinear(Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None) -> Tensor",
     lowerBilinear},
    {"_trilinear(Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, int[] expand3, "
     "int[] sumdim, int unroll_dim=1) -> Tensor",
     lowerTrilinear},
    {"linalg_cross(Tensor self, Tensor other, *, int dim=-1) -> Tensor", lowerCross},
};

}  // namespace

OpTable productOps() { return kProductOps; }

}  // namespace q8c::importer
