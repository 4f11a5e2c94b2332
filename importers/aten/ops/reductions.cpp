#include "importers/aten/table.h"

namespace q8c::importer {
namespace {

/// The axes that a call's `dim` names. None, an empty list or no such parameter means all.
Result<Ints> reducedAxes(const Args& args) {
  const int64_t rank = args.self().rank();
  if (!args.isGiven("dim")) return allAxes(rank);
  const Ints dims = args["dim"].isNone() ? args.integers("dim") : Ints{args.integer("dim")};
  const Ints axes = Q8C_TRY(axesOf(dims, rank));
  return axes.empty() || rank == 0 ? allAxes(rank) : axes;
}

/// Lowers a call by a function that keeps the reduced axes.
template <Value (*Reduce)(const Args&, const Ints&)>
Value lowerReduction(const Args& args) {
  const Ints axes = Q8C_TRY(reducedAxes(args));
  const Value reduced = Reduce(args, axes);
  return args.takes("keepdim") && args.flag("keepdim") ? reduced : squeeze(reduced, axes);
}

/// The operand of a sum or product, which take integers as int64.
Value accumulated(const Args& args) {
  return cast(args.self(),
              args.dtypeOr(isFloat(args.self().dtype()) ? DType::Float32 : DType::Int64));
}

ReduceFn forDType(ReduceFn fn, DType dtype) {
  if (dtype != DType::Bool) return fn;
  return fn == ReduceFn::Sum ? ReduceFn::Max : ReduceFn::Min;
}

template <ReduceFn Fn>
Value total(const Args& args, const Ints& axes) {
  const Value x = accumulated(args);
  return reduce(forDType(Fn, x.dtype()), x, axes);
}

Value mean(const Args& args, const Ints& axes) {
  return reduce(ReduceFn::Mean, cast(args.self(), args.dtypeOr(args.self().dtype())), axes);
}

template <ReduceFn Fn>
Value plain(const Args& args, const Ints& axes) {
  return reduce(Fn, args.self(), axes);
}

/// all() or any(), which keep uint8.
template <ReduceFn Fn>
Value truth(const Args& args, const Ints& axes) {
  const DType dtype = args.self().dtype() == DType::Uint8 ? DType::Uint8 : DType::Bool;
  return cast(reduce(Fn, cast(args.self(), DType::Bool), axes), dtype);
}

/// Unlike elsewhere, an empty list means no axes.
template <ReduceFn Fn>
Value lowerTruthOverDims(const Args& args) {
  if (args.has("dim") && args.values("dim").empty()) return truth<Fn>(args, {});
  return lowerReduction<truth<Fn>>(args);
}

Value countNonzero(const Args& args, const Ints& axes) {
  return reduce(ReduceFn::Sum, cast(cast(args.self(), DType::Bool), DType::Int64), axes);
}

Value variance(const Args& args, const Ints& axes) {
  const Value& x = args.self();
  Size count = 1;
  for (const int64_t axis : axes) count = count * x.size(axis);
  Value correction = args.isGiven("correction") ? args["correction"] : 1;
  if (args.takes("unbiased")) correction = args["unbiased"];
  const Value squares =
      reduce(ReduceFn::Sum, square(sub(x, reduce(ReduceFn::Mean, x, axes))), axes);
  return div(squares, maximum(sub(args.builder().convert(count, DType::Float32), correction), 0));
}

Value deviation(const Args& args, const Ints& axes) {
  return unary(UnaryFn::Sqrt, variance(args, axes));
}

template <Value (*First)(const Args&, const Ints&), Value (*Second)(const Args&, const Ints&)>
Result<Values> lowerPair(const Args& args) {
  return Values{lowerReduction<First>(args), lowerReduction<Second>(args)};
}

Value logSumExp(const Args& args, const Ints& axes) {
  const Value x = toFloat(args.self());
  Value shift = 0.0;
  if (elementCount(x.shape()) != 0) {
    const Value largest = reduce(ReduceFn::Max, x, axes);
    shift = where(less(unary(UnaryFn::Abs, largest), kInfinity), largest, 0);
  }
  return add(unary(UnaryFn::Log, reduce(ReduceFn::Sum, unary(UnaryFn::Exp, sub(x, shift)), axes)),
             shift);
}

Value norm(const Args& args, const Ints& axes) {
  return vectorNorm(args.self(), args.at(1).literal().value_or(2), axes);
}

Value lowerLinalgNorm(const Args& args) {
  const size_t axes = args.has("dim") ? args.values("dim").size() : args.self().rank();
  if (args.has("ord") && axes != 1)
    return makeError("of the matrix norms, only the default is supported");
  return lowerReduction<norm>(args);
}

template <ReduceFn Fn>
Value lowerScan(const Args& args) {
  const int64_t axis = Q8C_TRY(args.axis("dim"));
  const Value x = accumulated(args);
  return x.rank() == 0 ? x : emit(ScanOp{forDType(Fn, x.dtype()), axis}, {x});
}

constexpr OpEntry kReductionOps[] = {
    {"sum(Tensor self, *, ScalarType? dtype=None) -> Tensor", lowerReduction<total<ReduceFn::Sum>>},
    {"sum.dim_IntList(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> "
     "Tensor",
     lowerReduction<total<ReduceFn::Sum>>},
    {"prod(Tensor self, *, ScalarType? dtype=None) -> Tensor",
     lowerReduction<total<ReduceFn::Product>>},
    {"prod.dim_int(Tensor self, int dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
     lowerReduction<total<ReduceFn::Product>>},
    {"mean(Tensor self, *, ScalarType? dtype=None) -> Tensor", lowerReduction<mean>},
    {"mean.dim(Tensor self, int[1]? dim, bool keepdim=False, *, ScalarType? dtype=None) -> Tensor",
     lowerReduction<mean>},
    {"max(Tensor self) -> Tensor", lowerReduction<plain<ReduceFn::Max>>},
    {"amax(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor",
     lowerReduction<plain<ReduceFn::Max>>},
    {"min(Tensor self) -> Tensor", lowerReduction<plain<ReduceFn::Min>>},
    {"amin(Tensor self, int[1] dim=[], bool keepdim=False) -> Tensor",
     lowerReduction<plain<ReduceFn::Min>>},
    {"aminmax(Tensor self, *, int? dim=None, bool keepdim=False) -> (Tensor, Tensor)",
     lowerPair<plain<ReduceFn::Min>, plain<ReduceFn::Max>>},
    {"any(Tensor self) -> Tensor", lowerReduction<truth<ReduceFn::Max>>},
    {"any.dim(Tensor self, int dim, bool keepdim=False) -> Tensor",
     lowerReduction<truth<ReduceFn::Max>>},
    {"any.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor",
     lowerTruthOverDims<ReduceFn::Max>},
    {"all(Tensor self) -> Tensor", lowerReduction<truth<ReduceFn::Min>>},
    {"all.dim(Tensor self, int dim, bool keepdim=False) -> Tensor",
     lowerReduction<truth<ReduceFn::Min>>},
    {"all.dims(Tensor self, int[]? dim=None, bool keepdim=False) -> Tensor",
     lowerTruthOverDims<ReduceFn::Min>},
    {"count_nonzero(Tensor self, int? dim=None) -> Tensor", lowerReduction<countNonzero>},
    {"count_nonzero.dim_IntList(Tensor self, int[] dim) -> Tensor", lowerReduction<countNonzero>},
    {"var(Tensor self, bool unbiased=True) -> Tensor", lowerReduction<variance>},
    {"var.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor",
     lowerReduction<variance>},
    {"var.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool "
     "keepdim=False) -> Tensor",
     lowerReduction<variance>},
    {"std(Tensor self, bool unbiased=True) -> Tensor", lowerReduction<deviation>},
    {"std.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> Tensor",
     lowerReduction<deviation>},
    {"std.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool "
     "keepdim=False) -> Tensor",
     lowerReduction<deviation>},
    {"var_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)",
     lowerPair<variance, plain<ReduceFn::Mean>>},
    {"var_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> (Tensor, "
     "Tensor)",
     lowerPair<variance, plain<ReduceFn::Mean>>},
    {"var_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool "
     "keepdim=False) -> (Tensor, Tensor)",
     lowerPair<variance, plain<ReduceFn::Mean>>},
    {"std_mean(Tensor self, bool unbiased=True) -> (Tensor, Tensor)",
     lowerPair<deviation, plain<ReduceFn::Mean>>},
    {"std_mean.dim(Tensor self, int[1]? dim, bool unbiased=True, bool keepdim=False) -> (Tensor, "
     "Tensor)",
     lowerPair<deviation, plain<ReduceFn::Mean>>},
    {"std_mean.correction(Tensor self, int[1]? dim=None, *, Scalar? correction=None, bool "
     "keepdim=False) -> (Tensor, Tensor)",
     lowerPair<deviation, plain<ReduceFn::Mean>>},
    {"logsumexp(Tensor self, int[1] dim, bool keepdim=False) -> Tensor", lowerReduction<logSumExp>},
    {"linalg_vector_norm(Tensor self, float ord=2, int[1]? dim=None, bool keepdim=False, *, "
     "ScalarType? dtype=None) -> Tensor",
     lowerReduction<norm>},
    {"norm.Scalar(Tensor self, float p=2) -> Tensor", lowerReduction<norm>},
    {"norm.ScalarOpt_dim(Tensor self, float? p, int[1] dim, bool keepdim=False) -> Tensor",
     lowerReduction<norm>},
    {"linalg_norm(Tensor self, float? ord=None, int[1]? dim=None, bool keepdim=False, *, "
     "ScalarType? dtype=None) -> Tensor",
     lowerLinalgNorm},
    {"cumsum(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor", lowerScan<ReduceFn::Sum>},
    {"cumprod(Tensor self, int dim, *, ScalarType? dtype=None) -> Tensor",
     lowerScan<ReduceFn::Product>},
};

}  // namespace

OpTable reductionOps() { return kReductionOps; }

}  // namespace q8c::importer
