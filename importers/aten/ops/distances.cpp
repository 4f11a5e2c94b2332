#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// The norms along the last axis, which is dropped.
Value distances(const Value& differences, double order) {
  const Ints last{differences.rank() - 1};
  if (differences.size(-1) == 0) return squeeze(reduce(ReduceFn::Sum, differences, last), last);
  return squeeze(vectorNorm(differences, order, last), last);
}

Value lowerCdist(const Args& args) {
  const Value& a = args["x1"];
  const Value& b = args["x2"];
  if (a.rank() < 2 || b.rank() < 2) return makeError("both operands need at least 2 axes");
  const Value rows = unsqueeze(a, a.rank() - 1);
  return distances(sub(rows, unsqueeze(b, b.rank() - 2)), args.real("p"));
}

Value lowerPdist(const Args& args) {
  const Value& x = args.self();
  if (x.rank() != 2) return makeError("expected a matrix");
  // Pair k is that of rows i < j for the last i whose pairs start at or before k.
  const Size n = x.size(0);
  const auto firstPairOf = [&](const Value& row) {
    return binary(BinaryFn::FloorDiv, mul(row, sub(n * 2 - 1, row)), 2);
  };
  const Value starts = firstPairOf(iota(args.builder(), n));
  const Value pairs = iota(args.builder(), floorDiv(n * (n - 1), 2));
  const Value begun = cast(lessEqual(starts, withAxesAfter(pairs, 1)), DType::Int64);
  const Value i = sub(flatten(reduce(ReduceFn::Sum, begun, {1})), 1);
  const Value j = add(add(sub(pairs, firstPairOf(i)), i), 1);
  const Value first = gather(x, 0, i);
  return distances(sub(first, gather(x, 0, j)), args.real("p"));
}

Value lowerPairwiseDistance(const Args& args) {
  const Value result =
      distances(withAxis(add(sub(args["x1"], args["x2"]), args["eps"])), args.real("p"));
  return args.flag("keepdim") ? withAxesAfter(result, 1) : result;
}

Value lowerCosineSimilarity(const Args& args) {
  const Shape shape = Q8C_TRY(broadcastShapes(args["x1"].shape(), args["x2"].shape()));
  const Ints axes{Q8C_TRY(axisOf(args.integer("dim"), std::ssize(shape)))};
  const auto direction = [&](std::string_view name) {
    const Value x = withAxis(expand(args[name], shape));
    return div(x, maximum(vectorNorm(x, 2, axes), args["eps"]));
  };
  const Value first = direction("x1");
  return squeeze(reduce(ReduceFn::Sum, mul(first, direction("x2")), axes), axes);
}

constexpr OpEntry kDistanceOps[] = {
    {"cdist(Tensor x1, Tensor x2, float p=2., int? compute_mode=None) -> Tensor", lowerCdist},
    {"_cdist_forward(Tensor x1, Tensor x2, float p, int? compute_mode) -> Tensor", lowerCdist},
    {"pdist(Tensor self, float p=2.) -> Tensor", lowerPdist},
    {"_pdist_forward(Tensor self, float p=2.) -> Tensor", lowerPdist},
    {"pairwise_distance(Tensor x1, Tensor x2, float p=2., float eps=9.9999999999999995e-07, bool "
     "keepdim=False) -> Tensor",
     lowerPairwiseDistance},
    {"cosine_similarity(Tensor x1, Tensor x2, int dim=1, float eps=1e-08) -> Tensor",
     lowerCosineSimilarity},
};

}  // namespace

OpTable distanceOps() { return kDistanceOps; }

}  // namespace q8c::importer
