#include "importers/aten/indices.h"
#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

Value dropUnlessKept(const Args& args, const Value& x, int64_t axis) {
  return args.flag("keepdim") && args.self().rank() > 0 ? x : squeeze(x, {axis});
}

template <bool Largest>
Value lowerArgExtreme(const Args& args) {
  const Value& x = args.self();
  if (!args.has("dim")) {
    const Value position = emit(ArgExtremeOp{0, Largest}, {flatten(x)});
    return reshape(position, Shape(args.flag("keepdim") ? x.rank() : 0, 1));
  }
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  return dropUnlessKept(args, emit(ArgExtremeOp{axis, Largest}, {withAxis(x)}), axis);
}

template <bool Largest>
Result<Values> lowerExtremeWithIndex(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Value extreme =
      reduce(Largest ? ReduceFn::Max : ReduceFn::Min, withAxis(args.self()), {axis});
  return Values{dropUnlessKept(args, extreme, axis), lowerArgExtreme<Largest>(args)};
}

/// The values and indices of `count` places, from `first` on, in the sorted order.
Result<Values> ranked(const Args& args, bool descending, const Size& first,
                      const std::optional<Size>& count) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Value x = withAxis(args.self());
  Value indices = emit(ArgSortOp{axis, descending}, {x});
  if (count) indices = slice(indices, axis, first, *count);
  if (indices.error()) return *indices.error();
  const Value positions = positionsAlong(x, axis, indices);
  const Shape shape = args.self().rank() == 0 ? Shape() : indices.shape();
  return Values{reshape(gather(flatten(x), 0, positions), shape), reshape(indices, shape)};
}

Result<Values> lowerSort(const Args& args) {
  return ranked(args, args.flag("descending"), 0, std::nullopt);
}

Value lowerArgsort(const Args& args) { return Q8C_TRY(lowerSort(args))[1]; }

Result<Values> lowerKthValue(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  Values results = Q8C_TRY(ranked(args, false, args.size("k") - 1, 1));
  for (Value& result : results) result = dropUnlessKept(args, result, axis);
  return results;
}

template <ReduceFn Fn>
Result<Values> lowerRunningExtreme(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Value x = withAxis(args.self());
  const Value running = emit(ScanOp{Fn, axis}, {x});
  const Value matches = equal(x, running);
  const Value leads = either(matches, isNan(x));
  const Value places =
      where(leads, iotaBefore(args.builder(), x.size(axis), x.rank() - 1 - axis), 0);
  const Shape shape = args.self().shape();
  return Values{reshape(running, shape),
                reshape(emit(ScanOp{ReduceFn::Max, axis}, {places}), shape)};
}

/// How many of the boundaries along the last axis lie before each element of `self`.
Value countBefore(const Args& args, const Value& boundaries, bool includesEqual) {
  const Value& values = args["self"];
  const Value x = values.node() ? withAxesAfter(values, 1) : values;
  // Negated, so that a NaN goes last.
  const Value isPast =
      unary(UnaryFn::Not, includesEqual ? less(x, boundaries) : lessEqual(x, boundaries));
  const Ints last{values.rank()};
  const DType dtype = args.flag("out_int32") ? DType::Int32 : DType::Int64;
  return squeeze(reduce(ReduceFn::Sum, cast(isPast, dtype), last), last);
}

Value lowerBucketize(const Args& args) {
  if (args["boundaries"].rank() != 1) return makeError("the boundaries must be a vector");
  return countBefore(args, args["boundaries"], args.flag("right"));
}

Value lowerSearchSorted(const Args& args) {
  Value sorted = args["sorted_sequence"];
  const int64_t last = sorted.rank() - 1;
  if (last < 0 || (last > 0 && sorted.rank() != args["self"].rank())) {
    return makeError("the sequence must be a vector, or have as many axes as the values");
  }
  // A count does not depend on the order, so the sorter is of no use.
  if (last > 0) sorted = unsqueeze(sorted, last);
  return countBefore(args, sorted,
                     args.flag("right") || (args.has("side") && args.text("side") == "right"));
}

constexpr OpEntry kOrderingOps[] = {
    {"argmax(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", lowerArgExtreme<true>},
    {"argmin(Tensor self, int? dim=None, bool keepdim=False) -> Tensor", lowerArgExtreme<false>},
    {"max.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor, Tensor)",
     lowerExtremeWithIndex<true>},
    {"min.dim(Tensor self, int dim, bool keepdim=False) -> (Tensor, Tensor)",
     lowerExtremeWithIndex<false>},
    {"sort(Tensor self, int dim=-1, bool descending=False) -> (Tensor, Tensor)", lowerSort},
    {"sort.stable(Tensor self, *, bool? stable, int dim=-1, bool descending=False) -> (Tensor, "
     "Tensor)",
     lowerSort},
    {"argsort(Tensor self, int dim=-1, bool descending=False) -> Tensor", lowerArgsort},
    {"argsort.stable(Tensor self, *, bool stable, int dim=-1, bool descending=False) -> Tensor",
     lowerArgsort},
    {"topk(Tensor self, SymInt k, int dim=-1, bool largest=True, bool sorted=True) -> (Tensor, "
     "Tensor)",
     +[](const Args& args) { return ranked(args, args.flag("largest"), 0, args.size("k")); }},
    {"kthvalue(Tensor self, SymInt k, int dim=-1, bool keepdim=False) -> (Tensor, Tensor)",
     lowerKthValue},
    {"cummax(Tensor self, int dim) -> (Tensor, Tensor)", lowerRunningExtreme<ReduceFn::Max>},
    {"cummin(Tensor self, int dim) -> (Tensor, Tensor)", lowerRunningExtreme<ReduceFn::Min>},
    {"bucketize.Tensor(Tensor self, Tensor boundaries, *, bool out_int32=False, bool right=False) "
     "-> Tensor",
     lowerBucketize},
    {"searchsorted.Tensor(Tensor sorted_sequence, Tensor self, *, bool out_int32=False, bool "
     "right=False, str? side=None, Tensor? sorter=None) -> Tensor",
     lowerSearchSorted},
    {"searchsorted.Scalar(Tensor sorted_sequence, Scalar self, *, bool out_int32=False, bool "
     "right=False, str? side=None, Tensor? sorter=None) -> Tensor",
     lowerSearchSorted},
};

}  // namespace

OpTable orderingOps() { return kOrderingOps; }

}  // namespace q8c::importer
